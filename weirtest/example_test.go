package weirtest_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/weirstream/weir/weirtest"
)

// An exampleT stands in for the *testing.T that an example does not have. It prints failures.
type exampleT struct {
	testing.TB
	cleanups []func()
}

func (*exampleT) Helper()                           {}
func (*exampleT) Errorf(format string, args ...any) { fmt.Printf(format+"\n", args...) }
func (*exampleT) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }
func (t *exampleT) Cleanup(f func())                { t.cleanups = append(t.cleanups, f) }

func (t *exampleT) end() {
	for _, cleanup := range slices.Backward(t.cleanups) {
		cleanup()
	}
}

func ExampleStart() {
	t := new(exampleT) // a test has its own
	defer t.end()

	r := weirtest.Start(t, counting)
	weirtest.Send(r, words, "a", "b")
	r.Crash()
	weirtest.Send(r, words, "a")
	fmt.Println(weirtest.Output(r, counts).Values())
	// Output: [{a 1} {b 1} {a 2}]
}

func ExampleRunner_Watermark() {
	t := new(exampleT) // a test has its own
	defer t.end()

	r := weirtest.Start(t, windowing) // windows of 10 s
	weirtest.Send(r, events, event{"ann", at(1)}, event{"ann", at(2)})
	fmt.Println(weirtest.Output(r, counts).Values())
	r.Watermark(at(10))
	fmt.Println(weirtest.Output(r, counts).Values())
	// Output:
	// []
	// [{ann 2}]
}

func ExampleFunc() {
	t := new(exampleT) // a test has its own
	defer t.end()

	h := weirtest.Func(t, countWord, weirtest.Uses(total))
	total.Set(h.State("a"), 41)
	fmt.Println(h.Process("a", "a").Values())
	// Output: [{a 42}]
}

func ExampleRecords_InOrder() {
	t := new(exampleT) // a test has its own
	defer t.end()

	r := weirtest.Run(t, counting, weirtest.Input(words, "a", "a"))
	weirtest.Output(r, counts).InOrder(count{"a", 1}, count{"a", 3})
	// Output:
	// sink "counts": got 2 records, want 2
	//   missing    {Word:a N:3}
	//   unexpected {Word:a N:2}
}
