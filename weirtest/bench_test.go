package weirtest_test

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/weirtest"
)

type logLine struct {
	User  string `json:"user"`
	Level string `json:"level"`
	Bytes int    `json:"bytes"`
}

var (
	lineJSON, countJSON = codec.JSON[logLine](), codec.JSON[count]()
	logLines            = weir.NewSource("lines", lineJSON)
)

func countingLines(p *weir.Pipeline) {
	keyed := weir.KeyBy(weir.Read(p, logLines), func(l logLine) string { return l.User })
	weir.ProcessFunc("count", keyed, func(c *weir.Context[string, count], l logLine) error {
		return countWord(c, l.User)
	}, weir.Uses(total)).To(counts)
}

// An iteration is a test within a benchmark, whose cleanups run when it ends.
type iteration struct {
	testing.TB
	cleanups []func()
}

func (i *iteration) Cleanup(f func()) { i.cleanups = append(i.cleanups, f) }

func wholeTest(b *testing.B, lines []logLine, want []count) {
	t := &iteration{TB: b}
	r := weirtest.Start(t, countingLines)
	weirtest.Send(r, logLines, lines...)
	weirtest.Output(r, counts).InOrder(want...)
	for _, cleanup := range slices.Backward(t.cleanups) {
		cleanup()
	}
}

// roundTrips reuses its buffer and its value, so that it costs only what the codec does.
func roundTrips[T any](b *testing.B, c codec.Codec[T], values []T) {
	var data []byte
	var back, zero T
	for i := range values {
		var err error
		if data, err = c.Encode(data[:0], &values[i]); err == nil {
			back = zero
			err = c.Decode(data, &back)
		}
		if err != nil {
			b.Fatal(err)
		}
	}
}

// benchmarkTest times a whole test, and in turn with it an encode and a decode of each record at
// the source, the shuffle, the state and the sink. It reports the ratio of their medians.
func benchmarkTest(b *testing.B, records int) {
	const users = 10
	lines, want, states := make([]logLine, records), make([]count, records), make([]int, records)
	for i := range records {
		user := "user-" + strconv.Itoa(i%users)
		lines[i], want[i], states[i] = logLine{user, "info", i}, count{user, i/users + 1}, i/users+1
	}
	lineCBOR, stateCBOR := codec.CBOR[logLine](), codec.CBOR[int]()
	var tests, codecs []time.Duration
	for b.Loop() {
		start := time.Now()
		wholeTest(b, lines, want)
		tests = append(tests, time.Since(start))

		start = time.Now()
		roundTrips(b, lineJSON, lines)
		roundTrips(b, lineCBOR, lines)
		roundTrips(b, stateCBOR, states)
		roundTrips(b, countJSON, want)
		codecs = append(codecs, time.Since(start))
	}
	// Stopping the timer would empty the allocator's caches, so these replace what it measured.
	b.ReportMetric(median(tests), "ns/op")
	b.ReportMetric(testing.AllocsPerRun(1, func() { wholeTest(b, lines, want) }), "allocs/test")
	b.ReportMetric(median(codecs), "codec-ns/op")
	b.ReportMetric(median(tests)/median(codecs), "x-codecs")
}

func median(times []time.Duration) float64 {
	slices.Sort(times)
	return float64(times[len(times)/2])
}

func BenchmarkTestOf100Records(b *testing.B)    { benchmarkTest(b, 100) }
func BenchmarkTestOf100000Records(b *testing.B) { benchmarkTest(b, 100_000) }
