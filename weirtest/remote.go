package weirtest

import (
	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/deadletter"
	"github.com/weirstream/weir/internal/task"
)

// openRemote makes the runner the typed end of a pipeline that runs elsewhere.
func (r *Runner) openRemote() {
	r.t.Helper()
	r.settings.Remote.Open(r.pipeline)
	for _, s := range r.sinks {
		s.fetch = func() []*written { return r.fetch(s.name) }
	}
	r.letters.fetch = r.fetchLetters
	r.queueInputs()
	r.handOver()
}

// handOver passes on what the test has sent.
func (r *Runner) handOver() {
	r.t.Helper()
	for _, s := range r.sources {
		var records []connect.Record
		for _, sent := range s.records() {
			records = append(records, connect.Record{
				Key: sent.Key, Value: sent.Value, Time: sent.Time, Headers: sent.Headers, Tombstone: sent.Tombstone, Partition: sent.Partition,
			})
		}
		if clear(s.logs); len(records) > 0 {
			r.settings.Remote.Send(s.name, records)
		}
	}
}

func (r *Runner) fetch(sink string) (all []*written) {
	for _, record := range r.settings.Remote.Written(sink) {
		all = append(all, &written{
			encoded: record.Value, key: string(record.Key), partition: record.Partition,
			own: &ownDetail{record.Time, record.Headers, record.Tombstone},
		})
	}
	return all
}

func (r *Runner) fetchLetters() []*written {
	all := r.fetch(deadletter.Sink)
	for _, w := range all {
		letter := new(deadletter.Letter)
		if err := task.LetterCodec.Decode(w.encoded, letter); err != nil {
			r.t.Fatalf("a record among the dead letters is not one: %v: %s", err, cut(string(w.encoded)))
		}
		w.value = letter
	}
	return all
}
