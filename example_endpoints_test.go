package weir_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/weirtest"
)

// A Stock is how much there is of an item.
type Stock struct {
	Item    string `json:"-"`
	Count   int
	Counted time.Time
}

var (
	stockIn  = weir.NewSource("in", codec.JSON[Stock]())
	stockOut = weir.NewSink("out", codec.Text())
)

// noTest stands in for the *testing.T that an example does not have.
type noTest struct{ testing.TB }

func (noTest) Helper()                           {}
func (noTest) Cleanup(func())                    {}
func (noTest) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }

// printStock prints the values that a source makes of some records.
func printStock(source *weir.Source[Stock], records ...weirtest.Record[Stock]) {
	r := weirtest.Run(noTest{}, func(p *weir.Pipeline) {
		weir.Map(weir.Read(p, source), func(s Stock) string { return fmt.Sprint(s.Item, ": ", s.Count) }).To(stockOut)
	}, weirtest.InputRecords(source, records...))
	fmt.Println(weirtest.Output(r, stockOut).Values())
}

// recordsIn returns the records that a sink makes of some values.
func recordsIn(sink *weir.Sink[Stock], values ...Stock) []weirtest.Record[Stock] {
	r := weirtest.Run(noTest{}, func(p *weir.Pipeline) { weir.Read(p, stockIn).To(sink) }, weirtest.Input(stockIn, values...))
	return weirtest.Output(r, sink).Raw()
}

func ExampleSource_WithKey() {
	stock := weir.NewSource("stock", codec.JSON[Stock]()).WithKey(func(s *Stock, key string) { s.Item = key })

	printStock(stock, weirtest.Record[Stock]{Key: "tea", Value: Stock{Count: 7}})
	// Output: [tea: 7]
}

func ExampleSource_WithTombstones() {
	stock := weir.NewSource("stock", codec.JSON[Stock]()).WithTombstones(func(key string) Stock { return Stock{Item: key, Count: 0} })

	printStock(stock, weirtest.Record[Stock]{Key: "tea", Tombstone: true})
	// Output: [tea: 0]
}

func ExampleSink_WithTime() {
	stock := weir.NewSink("stock", codec.JSON[Stock]()).WithTime(func(s Stock) time.Time { return s.Counted })

	fmt.Println(recordsIn(stock, Stock{Counted: time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC)})[0].Time)
	// Output: 2026-03-01 09:00:00 +0000 UTC
}

func ExampleSink_WithHeaders() {
	stock := weir.NewSink("stock", codec.JSON[Stock]()).WithHeaders(func(_ Stock, inherited []connect.Header) []connect.Header {
		return append(inherited, connect.Header{Key: "schema", Value: []byte("stock/2")})
	})

	fmt.Printf("%s\n", recordsIn(stock, Stock{Count: 7})[0].Headers)
	// Output: [{schema stock/2}]
}

func ExampleSink_WithTombstones() {
	stock := weir.NewSink("stock", codec.JSON[Stock]()).
		WithKey(func(Stock) string { return "tea" }).
		WithTombstones(func(s Stock) bool { return s.Count == 0 })

	for _, record := range recordsIn(stock, Stock{Count: 7}, Stock{Count: 0}) {
		fmt.Println(record.Key, record.Tombstone)
	}
	// Output:
	// tea false
	// tea true
}
