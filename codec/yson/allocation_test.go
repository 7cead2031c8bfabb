package yson_test

import (
	"runtime"
	"testing"

	"github.com/weirstream/weir/codec/yson"
)

func wantAllocations(t *testing.T, what string, want float64, operation func()) {
	t.Helper()
	if got := testing.AllocsPerRun(100, operation); got != want {
		t.Errorf("%s: got %v allocations, want %v", what, got, want)
	}
}

func TestAFlatStructAllocatesOnlyItsStrings(t *testing.T) {
	line := sampleLogLine
	line.Message += "\n\"escaped\""
	for _, c := range bothForms[logLine]() {
		wantAllocations(t, "encoding", 0, encoding(t, c, line))
		wantAllocations(t, "decoding", 3, decoding(t, c, encode(t, c, line)))
	}
}

func TestWhatIsSkippedIsNotAllocated(t *testing.T) {
	record := []byte(`<table=points>{y=2; note="a\nb"; more={list=[1;2.5;word]}; X=1}`)
	wantAllocations(t, "decoding", 0, decoding(t, yson.Text[point](), record))
}

func TestAClaimedLengthIsNotAllocated(t *testing.T) {
	const twoGiBString = "\x01\xfe\xff\xff\xff\x0f"
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	err := decodeError[[]byte](twoGiBString)
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; err == nil || allocated > 1<<20 {
		t.Errorf("got error %v after allocating %d bytes", err, allocated)
	}
}
