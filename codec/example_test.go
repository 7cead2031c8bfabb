package codec_test

import (
	"fmt"
	"time"

	"github.com/weirstream/weir/codec"
)

func ExampleJSON() {
	type Payment struct {
		Card  string `json:"card"`
		Cents int64  `json:"cents"`
	}
	payments := codec.JSON[Payment]()

	var p Payment
	fmt.Println(payments.Decode([]byte(`{"Card": "c1", "CENTS": 250}`), &p))
	line, _ := payments.Encode(nil, &p)
	fmt.Println(string(line))

	fmt.Println(payments.Decode([]byte(`{"cents": 2.5}`), new(Payment)))
	// Output:
	// <nil>
	// {"card":"c1","cents":250}
	// json: field "cents": got 2.5, want int64
}

func ExampleCBOR() {
	type Visit struct {
		Started time.Time
		Token   string `json:"-"`
	}
	visits := codec.CBOR[Visit]()

	data, _ := visits.Encode(nil, &Visit{time.Date(2026, 3, 1, 9, 0, 0, 1, time.FixedZone("", 7200)), "t1"})
	var v Visit
	if err := visits.Decode(data, &v); err != nil {
		fmt.Println(err)
	}
	fmt.Println(v.Started.Format(time.RFC3339Nano), v.Token)
	// Output: 2026-03-01T09:00:00.000000001+02:00 t1
}

func ExampleChecker() {
	type Cart struct {
		Items []struct{ Price **int }
	}
	fmt.Println(codec.CBOR[Cart]().(codec.Checker).Check())
	// Output: cbor: codec_test.Cart.Items[].Price: **int cannot tell nil from a pointer to nil; use a single pointer
}

func ExampleText() {
	var line string
	fmt.Println(codec.Text().Decode([]byte("caf\xe9"), &line))
	// Output: text: invalid UTF-8 at byte 3; use codec.Bytes for other encodings and binary data
}

func ExampleBytes() {
	var record []byte
	err := codec.Bytes().Decode([]byte("caf\xe9"), &record)
	fmt.Printf("%q %v\n", record, err)
	// Output: "caf\xe9" <nil>
}
