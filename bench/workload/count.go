package workload

import (
	"hash/maphash"
	"sync"
	"sync/atomic"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/connect"
)

// A Count is how often a key has been seen so far.
type Count struct {
	Key   string `json:"key"`
	Count int64  `json:"count"`
}

var seen = weir.NewValue[int64]("seen")

func countByKey[T any](in weir.KeyedStream[string, T]) weir.Stream[Count] {
	return weir.ProcessFunc("count", in, func(c *weir.Context[string, Count], _ T) error {
		n := seen.Mut(c)
		*n++
		c.Emit(Count{c.Key(), *n})
		return nil
	}, weir.Uses(seen))
}

// RunningCount is workload A: a running count for each key of some events.
func RunningCount(events *Events, config app.Config) Workload {
	config.Sources = map[string]connect.Source{"events": events}
	return Workload{
		Name: "A", Records: events.Count,
		Weir: func(dir string) (Check, error) {
			sum, err := run(dir, func(p *weir.Pipeline) {
				counts := countByKey(weir.KeyBy(weir.Read(p, weir.NewSource[Event]("events", events)), Event.key))
				sumUp(counts, func(c Count) uint64 { return checksum(c.Key, c.Count) })
			}, config)
			return known(sum), err
		},
		Loop: func(string) (Check, error) {
			var total atomic.Uint64
			exchange(func(core int, send func(key string)) {
				for i := core; i < events.Count; i += cores() {
					send(events.At(i).Key)
				}
			}, func(batches <-chan []string, reuse func([]string)) {
				counts, sum := map[string]*int64{}, uint64(0)
				for batch := range batches {
					for _, key := range batch {
						sum += checksum(key, increment(counts, key))
					}
					reuse(batch)
				}
				total.Add(sum)
			})
			return known(total.Load()), nil
		},
	}
}

// increment takes one look-up, where a map of plain numbers would take a second to read the count.
func increment(counts map[string]*int64, key string) int64 {
	n := counts[key]
	if n == nil {
		n = new(int64)
		counts[key] = n
	}
	*n++
	return *n
}

// exchange is the loops' shuffle: a producer and a consumer for each core, and batches between them.
func exchange(produce func(core int, send func(key string)), consume func(batches <-chan []string, reuse func([]string))) {
	const batchKeys, queueBatches = 2048, 16
	seed, queues := maphash.MakeSeed(), make([]chan []string, cores())
	spare := sync.Pool{New: func() any { return new([batchKeys]string) }}
	var producers, consumers sync.WaitGroup
	for i := range queues {
		queues[i] = make(chan []string, queueBatches)
		consumers.Go(func() {
			consume(queues[i], func(batch []string) { spare.Put((*[batchKeys]string)(batch[:batchKeys])) })
		})
	}
	for core := range queues {
		producers.Go(func() {
			filling := make([][]string, len(queues))
			produce(core, func(key string) {
				to := (maphash.String(seed, key) >> 32) * uint64(len(queues)) >> 32
				if filling[to] == nil {
					filling[to] = spare.Get().(*[batchKeys]string)[:0]
				}
				if filling[to] = append(filling[to], key); len(filling[to]) == batchKeys {
					queues[to] <- filling[to]
					filling[to] = nil
				}
			})
			for to, batch := range filling {
				if batch != nil {
					queues[to] <- batch
				}
			}
		})
	}
	producers.Wait()
	for _, queue := range queues {
		close(queue)
	}
	consumers.Wait()
}
