package weirtest_test

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/deadletter"
	"github.com/weirstream/weir/weirtest"
)

// A price has its item only in its record's key.
type price struct {
	Item   string
	Cents  int
	IsGone bool
}

type centsOnly struct{}

func (centsOnly) Encode(to []byte, p *price) ([]byte, error) { return fmt.Append(to, p.Cents), nil }

func (centsOnly) Decode(data []byte, p *price) error {
	_, err := fmt.Sscan(string(data), &p.Cents)
	return err
}

var (
	pricesIn  = weir.NewSource[price]("prices", centsOnly{})
	pricesOut = weir.NewSink("out", codec.JSON[price]())
)

// copyingPrices derives its own handles, so the tests hold ones that know nothing of keys.
func copyingPrices(p *weir.Pipeline) {
	in := pricesIn.WithKey(func(p *price, key string) { p.Item = key }).WithTombstones(func(string) price { return price{IsGone: true} })
	weir.Read(p, in).To(pricesOut.WithKey(func(p price) string { return p.Item }).WithTombstones(func(p price) bool { return p.IsGone }))
}

var teaComesAndGoes = []weirtest.Record[price]{{Key: "tea", Value: price{Item: "tea", Cents: 5}}, {Key: "tea", Tombstone: true}}

func TestKeysAndTombstonesPassThroughTwoPipelines(t *testing.T) {
	first, second := weirtest.Start(t, copyingPrices), weirtest.Start(t, copyingPrices)
	weirtest.SendRecords(first, pricesIn, teaComesAndGoes...)
	between := weirtest.Output(first, pricesOut).Raw()
	equal(t, []bool{between[0].Tombstone, between[1].Tombstone}, []bool{false, true})
	weirtest.SendRecords(second, pricesIn, between...)
	weirtest.Output(second, pricesOut).InOrder(price{"tea", 5, false}, price{"tea", 0, true})
}

func TestTombstoneIsADeadLetterUnlessTheSourceTakesThem(t *testing.T) {
	r := weirtest.Run(t, counting, weirtest.InputRecords(words, weirtest.Record[string]{Tombstone: true}))
	r.DeadLetters().Reasons(deadletter.Rejected)
}

func TestKeyExcusesOnlyWhatItBringsBack(t *testing.T) {
	sending := func(key string, value price) func(testing.TB) {
		return func(t testing.TB) {
			weirtest.SendRecords(weirtest.Start(t, copyingPrices), pricesIn, weirtest.Record[price]{Key: key, Value: value})
		}
	}
	const lost = `source "prices", value 1: weirtest_test.price`
	allFail(t, []failure{
		{"no key", sending("", price{Item: "tea"}), lost + `.Item does not survive its codec: "tea" came back as ""`},
		{"another key", sending("rum", price{Item: "tea"}), lost + `.Item does not survive its codec: "tea" came back as "rum"`},
		{"another field", sending("tea", price{Item: "tea", IsGone: true}), lost + `.IsGone does not survive its codec: true came back as false`},
	})
}

func TestRawHasTheTimeAndHeadersThatTheSinkGave(t *testing.T) {
	var reused []byte
	r := weirtest.Start(t, func(p *weir.Pipeline) {
		weir.Read(p, numbers).To(results.WithTime(at).WithHeaders(func(n int, inherited []connect.Header) []connect.Header {
			reused = fmt.Append(reused[:0], n)
			return append(inherited, connect.Header{Key: "n", Value: reused})
		}))
	})
	from := connect.Header{Key: "from", Value: []byte("test")}
	weirtest.SendRecords(r, numbers, weirtest.Record[int]{Value: 1, Time: at(50), Headers: []connect.Header{from}}, weirtest.Record[int]{Value: 2})
	raw := weirtest.Output(r, results).Raw()
	equal(t, []time.Time{raw[0].Time, raw[1].Time}, []time.Time{at(1), at(2)})
	equal(t, raw[0].Headers, []connect.Header{from, {Key: "n", Value: []byte("1")}})
	equal(t, raw[1].Headers, []connect.Header{{Key: "n", Value: []byte("2")}})
}

func TestSimulationIsGivenKeysAndTombstones(t *testing.T) {
	checked := 0
	weirtest.Simulate(t, copyingPrices, weirtest.InputRecords(pricesIn, teaComesAndGoes...), weirtest.Seeds(5), invariant(func(run *weirtest.Trial) {
		want := []price{{"tea", 5, false}, {"tea", 0, true}}
		equal(t, weirtest.Given(run, pricesIn), want)
		equal(t, weirtest.Written(run, pricesOut), want)
		checked++
	}))
	if checked < 5 {
		t.Errorf("%d runs were checked", checked)
	}
}

func TestSavedFailureKeepsItsTombstone(t *testing.T) {
	if isChild() {
		input := []weirtest.Record[price]{teaComesAndGoes[0], {Tombstone: true}}
		if os.Getenv("NO_TOMBSTONE") != "" {
			input = input[:1]
		}
		weirtest.Simulate(t, copyingPrices, weirtest.InputRecords(pricesIn, input...), invariant(func(run *weirtest.Trial) {
			if slices.Contains(weirtest.Written(run, pricesOut), price{IsGone: true}) {
				panic("an item is gone")
			}
		}))
		return
	}
	t.Chdir(t.TempDir())
	contains(t, inChild(t, "-weirtest.save"), "It is saved in testdata")
	t.Setenv("NO_TOMBSTONE", "1")
	contains(t, inChild(t), "an item is gone")
}
