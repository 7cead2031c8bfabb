package weir_test

import (
	"flag"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/weirstream/weir"
)

var seeds = flag.Int("seeds", 70, "how many seeds each property is tried with, or a fifth of that with -short")

// A property is an operator and a naive computation that it must equal, whatever the faults.
type property struct {
	shape
	// about says what was drawn, for a failure's message.
	about any
	wire  func(rig) weir.Stream[string]
	// isLate is nil if no fact can be.
	isLate func(sent) bool
	// want is given the facts that are not late, in the order in which they were sent.
	want func(sc *script, facts []sent) []line
	// remains, unless nil, gives what the store may still hold.
	remains func(facts []sent) map[string]int

	// isTimeless says that the lines have no event time, and so need the end of the input.
	isTimeless bool
	// hasEarlyPanes excuses IDs from being the same in each run.
	hasEarlyPanes bool
	// readsTwice says that each late fact is turned away by two inputs.
	readsTwice bool
}

// A line is an output that an oracle expects.
type line struct {
	text string
	at   int64
	// It must be out once this burst has been sent and the watermark has reached this.
	burst     int
	watermark int64
	// isBehind says that its time is before its mark.
	isBehind bool
}

func beforeItsMark(f sent) bool { return f.At < f.mark }

// forAll draws a property and a script for each seed, and plays it calmly and then with faults.
// A failure's name replays it: go test -run 'TestName/seed=7$'.
func forAll(t *testing.T, draw func(*dice) property) {
	t.Parallel()
	n, stream := *seeds, uint64(crc32.ChecksumIEEE([]byte(t.Name())))
	if testing.Short() {
		n /= 5
	}
	for seed := range uint64(n) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			d := newDice(seed, stream)
			p := draw(d)
			p.sides = max(p.sides, 1)
			calm := driver{T: t, property: p, script: d.script(p.shape), takesLate: p.isLate != nil && d.oneIn(2)}
			stormy := calm
			stormy.faults, stormy.idleAfter = d, oneOf(d, 0, 0, 1000*time.Hour, d.units(1, 4))
			if stormy.goesIdle() && (p.isLate == nil || p.inTurn || p.readsTwice) {
				stormy.idleAfter = 0 // their oracles would have to know just when a partition goes idle
			}
			t.Logf("%+v, with partitions %v, max delays %v and idle_after %v", p.about, calm.script.partitions, calm.script.maxDelays, stormy.idleAfter)

			endsByWatermark := !p.isTimeless && d.oneIn(2)
			first := calm.check("calm", calm.play(endsByWatermark))
			again := stormy.check("with faults", stormy.play(endsByWatermark))
			if !p.hasEarlyPanes && !stormy.goesIdle() {
				same(t, "IDs with faults", again, first)
			}
		})
	}
}

func (d *driver) goesIdle() bool { return d.idleAfter > 0 && d.idleAfter < time.Hour }

// check compares an outcome with the oracle's. It returns each ID with what it is of.
func (d *driver) check(run string, got outcome) []string {
	var inTime []sent
	var late []int
	for _, f := range d.script.facts() {
		// Once partitions go idle more facts may be late, but each must still be either that or used.
		switch _, wasLate := slices.BinarySearch(got.late, f.Serial); {
		case (d.isLate == nil || !d.isLate(f)) && (!wasLate || !d.goesIdle()):
			inTime = append(inTime, f)
		case d.readsTwice:
			late = append(late, f.Serial, f.Serial)
		default:
			late = append(late, f.Serial)
		}
	}
	same(d.T, run+": late facts", got.late, late)
	d.checkLines(run, got, d.want(d.script, inTime))

	var remains map[string]int
	if d.remains != nil {
		remains = d.remains(inTime)
	}
	same(d.T, run+": what is stored", got.stored, remains)

	ids := slices.Clone(got.lateIDs)
	for _, l := range got.lines {
		ids = append(ids, l.ID+" "+l.Value)
	}
	slices.Sort(ids)
	for i := 1; i < len(ids); i++ {
		if id, _, _ := strings.Cut(ids[i], " "); strings.HasPrefix(ids[i-1], id) {
			d.Fatalf("%s: two records have one ID:\n%s\n%s", run, ids[i-1], ids[i])
		}
	}
	return ids
}

func (d *driver) checkLines(run string, got outcome, want []line) {
	var gotTexts, wantTexts []string
	seenIn, perInstant := map[string]int{}, map[int64]int64{}
	for _, l := range got.lines {
		at := int64(never)
		if !l.Time.IsZero() {
			at = l.Time.UnixNano()
		}
		gotTexts, seenIn[l.Value] = append(gotTexts, fmt.Sprint(l.Value, " at ", at)), l.burst
	}
	for _, l := range want {
		if wantTexts = append(wantTexts, fmt.Sprint(l.text, " at ", l.at)); !l.isBehind && !d.isTimeless {
			perInstant[l.at]++
		}
	}
	slices.Sort(gotTexts)
	slices.Sort(wantTexts)
	same(d.T, run+": lines", gotTexts, wantTexts)
	same(d.T, run+": what a later window counted", got.perInstant, perInstant)
	for _, l := range want {
		if before := seenIn[l.text] - 1; before >= l.burst && d.script.bursts[before].watermark >= l.watermark {
			d.Fatalf("%s: %q was due by burst %d, and came after it", run, l.text, before)
		}
	}
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) { // far cheaper than a diff
		t.Fatalf("%s (-want +got):\n%s", what, cmp.Diff(want, got, cmpopts.EquateEmpty()))
	}
}
