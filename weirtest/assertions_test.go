package weirtest_test

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/deadletter"
	"github.com/weirstream/weir/weirtest"
)

// through returns the output of a pipeline that copies the values.
func through[T any](t testing.TB, c codec.Codec[T], values ...T) weirtest.Records[T] {
	in, out := weir.NewSource("in", c), weir.NewSink("out", c)
	return weirtest.Output(weirtest.Run(t, func(p *weir.Pipeline) { weir.Read(p, in).To(out) }, weirtest.Input(in, values...)), out)
}

func written[T any](t testing.TB, values ...T) weirtest.Records[T] {
	return through(t, codec.JSON[T](), values...)
}

func aba(t testing.TB) weirtest.Records[count] {
	return weirtest.Output(weirtest.Run(t, counting, weirtest.Input(words, "a", "b", "a")), counts)
}

func spread(t testing.TB) weirtest.Records[int] {
	return weirtest.Output(weirtest.Run(t, copying, weirtest.Input(numbers, 1, 2), weirtest.InputTo(numbers, 2, 3)), results)
}

func wordOf(c count) any { return c.Word }

func TestAssertionsPassOnTheRightRecords(t *testing.T) {
	t.Parallel()
	out := aba(t)
	out.InOrder(count{"a", 1}, count{"b", 1}, count{"a", 2})
	out.AnyOrder(count{"a", 2}, count{"a", 1}, count{"b", 1})
	out.PerKey(wordOf, count{"b", 1}, count{"a", 1}, count{"a", 2})
	out.Each(3, func(c count) bool { return c.N > 0 })
	out.With(cmpopts.IgnoreFields(count{}, "N")).AnyOrder(count{Word: "b"}, count{Word: "a"}, count{Word: "a"})
	out.Golden("testdata/counts.golden")
	spread(t).PerPartition(map[int][]int{0: {1, 2}, 1: nil, 2: {3}})
}

func TestComparisonOverlooksWhatCodecsChange(t *testing.T) {
	t.Parallel()
	type tagged struct {
		ID   int
		Tags []string
		At   time.Time
	}
	out, elsewhere := written(t, tagged{1, []string{}, at(0)}), at(0).In(time.FixedZone("", 3600))
	out.InOrder(tagged{1, nil, elsewhere})
	out.AnyOrder(tagged{1, nil, elsewhere})
	out.With(cmpopts.IgnoreFields(tagged{}, "ID")).InOrder(tagged{2, nil, elsewhere})
	out.With(cmpopts.IgnoreFields(tagged{}, "ID"), cmpopts.EquateEmpty()).InOrder(tagged{2, nil, elsewhere})
}

func TestAssertionsFailWithAShortDiff(t *testing.T) {
	type pointing struct{ N *int }
	allFail(t, []failure{
		{"InOrder with a wrong record", func(t testing.TB) { aba(t).InOrder(count{"a", 1}, count{"b", 2}, count{"a", 2}) },
			`sink "counts": got 3 records, want 3
  missing    {Word:b N:2}
  unexpected {Word:b N:1}`},
		{"InOrder with an extra record", func(t testing.TB) { written(t, 1, 2).InOrder(1) },
			`sink "out": got 2 records, want 1
  unexpected 2`},
		{"InOrder with another order", func(t testing.TB) { written(t, 1, 2, 3).InOrder(1, 3, 2) },
			`sink "out": the records are right, but not their order, from record 2 on
  got  2
  want 3`},
		{"AnyOrder with a duplicate", func(t testing.TB) { written(t, "a", "b", "a").AnyOrder("b", "a") },
			`sink "out": got 3 records, want 2
  unexpected "a"`},
		{"AnyOrder with a missing record", func(t testing.TB) { written(t, 1).AnyOrder(1, 1) },
			`sink "out": got 1 record, want 2
  missing    1`},
		{"Empty with many records", func(t testing.TB) { written(t, 1, 2, 3, 4, 5, 6, 7).Empty() },
			`sink "out": got 7 records, want 0
  unexpected 1
  unexpected 2
  unexpected 3
  unexpected 4
  unexpected 5
  and 2 more`},
		{"PerPartition with one left out", func(t testing.TB) { spread(t).PerPartition(map[int][]int{0: {1, 2}}) },
			`sink "results": partition 2: got 1 record, want 0
  unexpected 3`},
		{"PerKey with another order", func(t testing.TB) { aba(t).PerKey(wordOf, count{"a", 2}, count{"a", 1}, count{"b", 1}) },
			`sink "counts": key "a": the records are right, but not their order, from record 1 on
  got  {Word:a N:1}
  want {Word:a N:2}`},
		{"PerKey with many left out", func(t testing.TB) { written(t, 1, 2, 3, 4, 5).PerKey(func(n int) any { return n }) },
			`sink "out": key 1: got 1 record, want 0
  unexpected 1
key 2: got 1 record, want 0
  unexpected 2
key 3: got 1 record, want 0
  unexpected 3
and 2 other keys`},
		{"Each with another number", func(t testing.TB) { written(t, 1, 2).Each(1, func(int) bool { return true }) },
			`sink "out": got 2 records, want 1
  1
  2`},
		{"Each with a false predicate", func(t testing.TB) { written(t, 1, 2).Each(2, func(n int) bool { return n < 2 }) },
			`sink "out": the predicate is false for 1 of 2 records
  2`},
		{"With and a field that is not ignored", func(t testing.TB) {
			written(t, count{"a", 1}).With(cmpopts.IgnoreFields(count{}, "N")).InOrder(count{Word: "b"})
		}, `sink "out": got 1 record, want 1
  missing    {Word:b N:0}
  unexpected {Word:a N:1}`},
		{"values with pointers", func(t testing.TB) { written(t, pointing{new(1)}).InOrder(pointing{new(2)}) },
			`sink "out": got 1 record, want 1
  missing    {"N":2}
  unexpected {"N":1}`},
		{"values that print alike", func(t testing.TB) { written(t, count{"a ", 1}).InOrder(count{"a", 1}) },
			`sink "out": got 1 record, want 1
  missing    {Word:a N:1}
  unexpected {Word:a  N:1}
the first of each (-missing +unexpected):
  weirtest_test.count{
- 	Word: "a",
+ 	Word: "a ",
  	N:    1,
  }`},
		{"a harness's output", func(t testing.TB) { weirtest.Func(t, countWord, weirtest.Uses(total)).Process("a", "a").Empty() },
			`step "function": got 1 record, want 0
  unexpected {Word:a N:1}`},
		{"a second output", func(t testing.TB) {
			result := weirtest.Func(t, countWord, weirtest.Uses(total)).Process("a", "a")
			weirtest.SecondOutput(result, weir.NewOutput[int]("audit")).InOrder(1)
		}, `output "audit": got 0 records, want 1
  missing    1`},
		{"Reasons", func(t testing.TB) {
			weirtest.Run(t, rejecting, weirtest.Input(words, "a")).DeadLetters().Reasons(deadletter.Late)
		},
			`dead letters: got the reasons [rejected], want [late]
  step "count": rejected: not a word: "a"`},
		{"Golden with other records", func(t testing.TB) { written(t, count{"a", 1}, count{"b", 1}).Golden("testdata/counts.golden") },
			`sink "out": not as in testdata/counts.golden (-weirtest.update rewrites it): got 2 records, want 3
  missing    {Word:a N:2}`},
		{"Golden with no file", func(t testing.TB) { aba(t).Golden("testdata/absent.golden") },
			`sink "counts": there is no golden file testdata/absent.golden: write it with go test -weirtest.update`},
		{"Golden with another type", func(t testing.TB) { written(t, 1).Golden("testdata/counts.golden") },
			`sink "out": testdata/counts.golden:1: json: got an object, want int`},
	})
}

func TestFailedAssertionLetsTheTestGoOn(t *testing.T) {
	t.Parallel()
	equal(t, len(record(t, func(t testing.TB) { aba(t).Empty(); aba(t).Empty() }).failures), 2)
}

func TestLongValuesAreCut(t *testing.T) {
	t.Parallel()
	fails(t, func(t testing.TB) { written(t, strings.Repeat("é", 999)).Empty() },
		"sink \"out\": got 1 record, want 0\n  unexpected \""+strings.Repeat("é", 199)+"…")
}

// It is not parallel, because it sets a flag.
func TestUpdateFlagWritesAGoldenFileThatThenPasses(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "out.golden")
	out := through(t, codec.Bytes(), []byte("plain"), []byte("two\nlines"), []byte{0xFF}, []byte(" "), []byte("base64:"))
	update := flag.Lookup("weirtest.update").Value
	defer func(was string) { equal(t, update.Set(was), nil) }(update.String())

	equal(t, update.Set("true"), nil)
	out.Golden(path)
	equal(t, update.Set("false"), nil)
	out.Golden(path)
	content, err := os.ReadFile(path)
	equal(t, err, nil)
	equal(t, string(content), "plain\nbase64:dHdvCmxpbmVz\nbase64:/w==\nbase64:IA==\nbase64:YmFzZTY0Og==\n")
}

func TestGoldenFileMayBeSavedOnWindows(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "out.golden")
	equal(t, os.WriteFile(path, []byte("\uFEFF1\r\n2\r\n\r\n"), 0o600), nil)
	written(t, 1, 2).Golden(path)
}
