package formats_test

import (
	"errors"
	"runtime"
	"strings"
	"testing"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/connect"
)

// allocated returns all that a call allocates, which bounds both its memory and its work.
func allocated(call func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	call()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

var kept = weir.NewValue[string]("kept")

// keeping stores as many bytes under each event's name as its size says.
func keeping(p *weir.Pipeline) {
	byName := weir.KeyBy(weir.Read(p, weir.NewSource("in", codec.JSON[event]())), func(e event) string { return e.Name })
	weir.ProcessFunc("keep", byName, func(c *weir.Context[string, event], e event) error {
		*kept.Mut(c) = strings.Repeat("x", int(e.Size))
		c.Emit(e)
		return nil
	}, weir.Uses(kept)).To(weir.NewSink("out", codec.JSON[event]()))
}

func TestInputPastALimitIsOneDeadLetterAndTakesLittleMemory(t *testing.T) {
	const next, mostBytes = `{"name":"next","size":1}` + "\n", 8 * connect.MaxRecordBytes
	// Twice the memory that a run may take, in an archive of 256 KiB.
	huge := strings.Repeat(packed(t, strings.Repeat("x", 1<<20)), 2*mostBytes>>20)
	for _, c := range []struct{ name, content, want string }{
		{"line.gz", huge + packed(t, "\n"+next), "the line is too large: it has 268435456 bytes"},
		{"element.gz", packed(t, `[{"name":"`) + huge + packed(t, `"},`+next+"]"), "the record is too large"},
		{"row.csv.gz", packed(t, "name,size\n") + huge + packed(t, "\nnext,1\n"), "the record is too large"},
		{"cells.csv", "name,size\n" + strings.Repeat("a,", 4<<20) + "\nnext,1\n", "over 65536 cells"},
		{"quoted.csv", "name,size\n\"a\"" + strings.Repeat(",", 2<<20) + "\nnext,1\n", "over 65536 cells"},
		{"key", `{"name":"` + strings.Repeat("k", 64<<10) + `"}` + "\n" + next, "the key is too large"},
		{"nesting", `{"other":` + strings.Repeat("[", 4<<20) + "\n" + next, "exceeded max depth"},
	} {
		inFolder(t, map[string]string{c.name: c.content})
		if n := allocated(func() { check(t, run(t, keeping, app.Config{}, c.name, "out")) }); n > mostBytes {
			t.Errorf("%s: the run allocated %d bytes", c.name, n)
		}
		equal(t, content(t, "out"), next)
		wantError(t, errors.New(content(t, "letters")), c.want)
	}
}

func TestStateEntryPastItsLimitFailsTheRunByName(t *testing.T) {
	inFolder(t, map[string]string{"in": `{"name":"big","size":16777216}`})
	err := run(t, keeping, app.Config{}, "in", "out")
	for _, part := range []string{`"kept"`, "big", "too large", "16777216"} {
		wantError(t, err, part)
	}
	equal(t, content(t, "out"), "")
}

func TestTenTimesTheInputTakesNoMoreThanTenTimesTheMemory(t *testing.T) {
	for name, form := range map[string]func(n int) string{
		"in.jsonl": func(n int) string { return strings.Repeat(`{"name":"a"}`+"\n", n) },
		"in.json":  func(n int) string { return "[" + strings.Repeat(`{"name":"a"},`, n) + "]" },
		"in.csv":   func(n int) string { return "name,size\n" + strings.Repeat("a,0\n", n) },
		"cell.csv": func(n int) string { return "name,size\n\"" + strings.Repeat("a,\"\"\n", n) + "\",0\n" },
	} {
		var took []uint64
		for _, n := range []int{5000, 50_000} {
			inFolder(t, map[string]string{name: form(n)})
			took = append(took, allocated(func() { check(t, run(t, events, app.Config{}, name, "out")) }))
		}
		// The slack is for buffers, which a run may or may not find in a pool.
		if took[1] > 10*took[0]+32<<20 {
			t.Errorf("%s: the runs allocated %d bytes", name, took)
		}
	}
}
