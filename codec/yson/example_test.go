package yson_test

import (
	"bufio"
	"fmt"
	"strings"

	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/codec/yson"
)

type Visit struct {
	Page  string   `yson:"page"`
	Count uint64   `yson:"count"`
	Tags  []string `yson:"tags,omitempty"`
}

func ExampleText() {
	visits := yson.Text[Visit]()
	line, err := visits.Encode(nil, &Visit{Page: "/home", Count: 3})
	fmt.Println(string(line), err)

	var visit Visit
	err = visits.Decode([]byte(`<table=visits>{Page=about; count=7; tags=[new;]; extra=#};`), &visit)
	fmt.Println(visit, err)
	// Output:
	// {"page"="/home";"count"=3u} <nil>
	// {about 7 [new]} <nil>
}

func ExampleText_check() {
	type Basket struct {
		Items []string
		Done  chan bool
	}
	fmt.Println(yson.Text[Basket]().(codec.Checker).Check())
	// Output:
	// yson: yson_test.Basket.Done: YSON has no form for chan bool; change the type, or tag the field `yson:"-"`
}

func ExampleBinary() {
	data, err := yson.Binary[Visit]().Encode(nil, &Visit{Page: "/", Count: 3})
	fmt.Printf("%q %v\n", data, err)
	// Output:
	// "{\x01\bpage=\x01\x02/;\x01\ncount=\x06\x03}" <nil>
}

func ExampleSplit() {
	file := bufio.NewScanner(strings.NewReader(`
		{page="a;b"; count=1};
		{page=c; count=-1};
		{page=d; count=2}`))
	file.Split(yson.Split)
	for file.Scan() {
		var visit Visit
		if err := yson.Text[Visit]().Decode(file.Bytes(), &visit); err != nil {
			fmt.Println(err)
			continue
		}
		fmt.Println(visit.Page, visit.Count)
	}
	// Output:
	// a;b 1
	// yson: field "count": -1 is out of range for uint64 at byte 15
	// d 2
}
