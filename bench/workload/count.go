package workload

import (
	"hash/maphash"
	"sync"

	"github.com/weirstream/weir"
)

// A Count is how often a key has been seen so far.
type Count struct {
	Key   string `json:"key"`
	Count int64  `json:"count"`
}

func (c Count) checksum() uint64 { return checksum(c.Key, c.Count) }

var seen = weir.NewValue[int64]("seen")

func countByKey[T any](in weir.KeyedStream[string, T]) weir.Stream[Count] {
	return weir.ProcessFunc("count", in, func(c *weir.Context[string, Count], _ T) error {
		n := seen.Mut(c)
		*n++
		c.Emit(Count{c.Key(), *n})
		return nil
	}, weir.Uses(seen))
}

// runningCount is workloads A and D: a running count for each key of some events.
func runningCount(j Job) Sides {
	events := j.Events()
	return Sides{
		Weir: func() (Digest, error) {
			return runGenerated(j, events, func(p *weir.Pipeline, source *weir.Source[Event]) {
				sumUp(countByKey(weir.KeyBy(weir.Read(p, source), Event.key)), Count.checksum)
			})
		},
		Floor: func() (Digest, error) {
			var output sharedDigest
			exchange(func(core int, send func(key string)) {
				for i, step := core, cores(); i < j.Records; i += step {
					send(events.At(i).Key)
				}
			}, func(batches <-chan []string, reuse func([]string)) {
				counts, part := map[string]*int64{}, Digest{}
				for batch := range batches {
					for _, key := range batch {
						part.add(checksum(key, increment(counts, key)))
					}
					reuse(batch)
				}
				output.merge(part)
			})
			return output.total, nil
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

// exchange is the floors' shuffle: a producer and a consumer for each core, and batches between them.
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
