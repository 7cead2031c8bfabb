package workload

import (
	"fmt"
	"time"

	"github.com/weirstream/weir/bench/internal/seeded"
)

// An Event is a generated record.
type Event struct {
	Key    string `json:"key"`
	Micros int64  `json:"micros"`
}

func (e Event) key() string     { return e.Key }
func (e Event) time() time.Time { return time.UnixMicro(e.Micros) }

// Events is a seeded sequence of events, in time order. Events.java makes the same ones.
// It is both a source and that source's codec.
type Events struct {
	indexes
	decodeOnly[Event]
	// Skewed gives one key half the events.
	Skewed bool
	seed   uint64
	keys   int64
	// letters is random text, and key i is the letters from index i on. So making a key costs
	// neither an allocation nor a look-up in a table larger than the state that is being measured.
	letters string
}

const keyLetters = 12

// Events are 10 µs apart, so that a window of 10 s holds a million.
const (
	startMicros = 1_600_000_000_000_000
	stepMicros  = 10
)

// NewEvents returns a sequence of events over so many keys.
func NewEvents(count, keys int, seed uint64) *Events {
	letters := make([]byte, keys+keyLetters)
	for i := range letters {
		letters[i] = 'a' + byte(seeded.Aside(seed, i)%26)
	}
	return &Events{indexes: indexes{count, 1}, seed: seed, keys: int64(keys), letters: string(letters)}
}

// Events returns the job's sequence.
func (j Job) Events() *Events {
	events := NewEvents(j.Records, j.Keys, j.Seed)
	events.Skewed = j.Skewed
	return events
}

// Span is how much event time the job's records cover.
func (j Job) Span() time.Duration { return time.Duration(j.Records) * stepMicros * time.Microsecond }

// At returns the event with an index.
func (e *Events) At(i int) Event {
	random := seeded.At(e.seed, i)
	key := seeded.Below(e.keys, random)
	if e.Skewed && random&1 == 0 {
		key = 0
	}
	return Event{e.letters[key : key+keyLetters], startMicros + int64(i)*stepMicros}
}

// Decode makes the event whose index the source has given.
func (e *Events) Decode(data []byte, event *Event) error {
	*event = e.At(indexIn(data))
	return nil
}

// A Request is a line of a web server's log, of about 150 bytes.
type Request struct {
	Time    string  `json:"time"`
	User    string  `json:"user"`
	Method  string  `json:"method"`
	Path    string  `json:"path"`
	Status  int     `json:"status"`
	Bytes   int     `json:"bytes"`
	Seconds float64 `json:"seconds"`
}

func (r Request) user() string { return r.User }

// Succeeded reports whether the request is one to count.
func (r Request) Succeeded() bool { return r.Status < 400 }

// RequestAt returns the event with an index as a request. One in ten has failed.
func (e *Events) RequestAt(i int) Request {
	event, random := e.At(i), seeded.Aside(0, i)
	return Request{
		Time: event.time().UTC().Format(time.RFC3339Nano), User: event.Key, Method: "GET",
		Path: fmt.Sprintf("/catalog/items/%d", random>>8%100_000), Status: [...]int{500, 200}[min(random%10, 1)],
		Bytes: int(random >> 32 % 100_000), Seconds: float64(random>>48%1000) / 1000,
	}
}
