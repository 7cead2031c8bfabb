package protoparse_test

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/deadletter"
	"github.com/weirstream/weir/protoparse"
	"github.com/weirstream/weir/weirtest"
)

type (
	level   = *wrapperspb.StringValue
	counter = weir.Context[string, string]
)

var (
	rows   = weir.NewSource("rows", codec.JSON[protoparse.Row]())
	counts = weir.NewSink("counts", codec.Text())
	seen   = weir.NewMap[string, int]("seen")

	badBytes = protoparse.RowOf("data", bytes.Repeat([]byte{0xFF}, 4))
)

func count(c *counter, message level) error {
	n := seen.Mut(c, message.GetValue())
	*n++
	c.Emit(fmt.Sprintf("%s=%d", message.GetValue(), *n))
	return nil
}

// pipeline shuffles the rows before it parses them.
func pipeline[M proto.Message](parser *protoparse.Parser[string, string, M]) func(*weir.Pipeline) {
	return func(p *weir.Pipeline) {
		all := weir.KeyBy(weir.Read(p, rows), func(protoparse.Row) string { return "all" })
		weir.ProcessFunc("parse", all, parser.Process, weir.Uses(protoparse.Params, seen)).To(counts)
	}
}

func row(level string) protoparse.Row {
	data, _ := proto.Marshal(wrapperspb.String(level))
	return protoparse.RowOf("data", data)
}

func TestCountsAreExactThroughACrashAtAnyCommit(t *testing.T) {
	for commit := range 7 {
		r := weirtest.Start(t, pipeline(protoparse.New(count)))
		r.CrashAtCommit(commit)
		for _, sent := range []protoparse.Row{row("info"), row("warning"), badBytes, row("info"), row("error"), row("info")} {
			weirtest.Send(r, rows, sent)
		}
		weirtest.Output(r, counts).InOrder("info=1", "warning=1", "info=2", "error=1", "info=3")
		r.DeadLetters().Reasons(deadletter.Rejected)
		if r.Crashes() != min(commit, 1) {
			t.Errorf("commit %d: %d crashes", commit, r.Crashes())
		}
	}
}

func TestEachRowReachesTheRightHook(t *testing.T) {
	for line, want := range map[string]string{
		`{"data":"CgRpbmZv","other":[1,{"a":null}]}`: "info=1",
		`{"DATA":"CgRpbmZv"}`:                        "info=1",
		`{"Data":null,"data":"CgRpbmZv"}`:            "info=1",
		`{"data":"CgI\/Pw=="}`:                       "??=1",
		`{"data":"CgI_Pw"}`:                          "??=1",
		`{"data":""}`:                                "=1",
		`{"data":null}`:                              `column "data" is null`,
		`{"payload":""}`:                             `column "data" is missing: the row has ["payload"]`,
		`{"Data":"","DATA":""}`:                      `column "data" could be any of ["DATA" "Data"]`,
		`{"data":7}`:                                 `column "data" is not base64 text`,
		`{"data":"no!"}`:                             `column "data" is not base64 text`,
		`{"data":"/////w=="}`:                        `column "data": protobuf: cannot decode wrapperspb.StringValue`,
	} {
		r := weirtest.Start(t, pipeline(protoparse.New(count).OnUnparsed(func(c *counter, _ protoparse.Row, why error) error {
			c.Emit(why.Error())
			return nil
		})))
		weirtest.SendBytes(r, rows, []byte(line))
		if got := weirtest.Output(r, counts).Values(); len(got) != 1 || !strings.HasPrefix(got[0], want) {
			t.Errorf("%s gave %q, want %q", line, got, want)
		}
	}
}

func TestEmptyStringLacksRequiredFields(t *testing.T) {
	parser := protoparse.New(func(*counter, *descriptorpb.UninterpretedOption_NamePart) error { return errors.New("parsed") })
	r := weirtest.Run(t, pipeline(parser), weirtest.Input(rows, protoparse.RowOf("data", nil)))
	r.DeadLetters().Each(1, func(l deadletter.Letter) bool { return strings.Contains(l.Error, "required field") })
}

func TestSpecNamesTheColumn(t *testing.T) {
	r := weirtest.Run(t, pipeline(protoparse.New(count)), weirtest.Set("steps.parse.params.data_column", "payload"),
		weirtest.Input(rows, protoparse.Row{"payload": row("info")["data"]}, row("error")))
	weirtest.Output(r, counts).InOrder("info=1")
	r.DeadLetters().Reasons(deadletter.Rejected)
}

func TestFaultOfTheProgramIsNotBadInput(t *testing.T) {
	for want, build := range map[string]func(*weir.Pipeline){
		"missing": pipeline(protoparse.New(func(*counter, level) error { return protoparse.ErrMissing }).
			OnUnparsed(func(*counter, protoparse.Row, error) error { return nil })),
		"use a pointer to a generated message": pipeline(protoparse.New(func(*counter, proto.Message) error { return nil })),
	} {
		r := weirtest.Start(t, build, weirtest.AllowFailures())
		weirtest.Send(r, rows, row("info"))
		if err := r.Err(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the run ended with %v, want %q", err, want)
		}
		r.DeadLetters().Empty()
	}
}

func FuzzRow(f *testing.F) {
	f.Add([]byte(`{"data":"CgRpbmZv","n":1e400}`))
	f.Add([]byte(`{"DATA":"CgI_Pw","x":null}`))
	f.Fuzz(func(t *testing.T, line []byte) {
		var read, shuffled protoparse.Row
		if codec.JSON[protoparse.Row]().Decode(line, &read) != nil {
			return
		}
		stored, err := codec.CBOR[protoparse.Row]().Encode(nil, &read)
		if err := errors.Join(err, codec.CBOR[protoparse.Row]().Decode(stored, &shuffled)); err != nil {
			t.Fatal(err)
		}
		if before, after := fmt.Sprint(read.Bytes("data")), fmt.Sprint(shuffled.Bytes("data")); before != after {
			t.Fatalf("a shuffle turned %s into %s", before, after)
		}
	})
}
