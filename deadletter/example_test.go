package deadletter_test

import (
	"fmt"

	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/deadletter"
)

// Each line of a file of dead letters is a Letter.
func ExampleLetter() {
	line := `{"reason":"undecodable","source":"orders","file":"orders.jsonl","line":7,"content":"n/a"}`

	var letter deadletter.Letter
	if err := codec.JSON[deadletter.Letter]().Decode([]byte(line), &letter); err != nil {
		panic(err)
	}
	if letter.Reason == deadletter.Undecodable {
		fmt.Printf("%s:%d: %s\n", letter.File, letter.Line, letter.Content)
	}
	// Output: orders.jsonl:7: n/a
}
