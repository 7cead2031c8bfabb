package formats_test

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/deadletter"
	"github.com/weirstream/weir/internal/formats"
	"github.com/weirstream/weir/weirtest"
)

type event struct {
	Name string    `json:"name"`
	Size float64   `json:"size"`
	At   time.Time `json:"at,omitzero"`
}

// copying is a pipeline that writes what it reads.
func copying[T any](c codec.Codec[T]) func(*weir.Pipeline) {
	return func(p *weir.Pipeline) { weir.Read(p, weir.NewSource("in", c)).To(weir.NewSink("out", c)) }
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got %v, want an error with %q", err, part)
	}
}

func wantNamed[T any](t *testing.T, names ...string) {
	for _, name := range names {
		c, err := formats.Named[T](strings.ToUpper(name))
		check(t, err)
		equal(t, c.(codec.Named).Name(), name)
	}
}

func refusal[T any](name string) error {
	_, err := formats.Named[T](name)
	return err
}

func TestEachCodecIsFoundByItsName(t *testing.T) {
	wantNamed[event](t, "json", "cbor", "csv", "tsv", "yson", "yson-binary")
	wantNamed[string](t, "text")
	wantNamed[[]byte](t, "bytes")
	wantNamed[*wrapperspb.StringValue](t, "protobuf")

	wantError(t, refusal[event]("xml"), `there is no codec "xml"`)
	wantError(t, refusal[event]("text"), "the codec is for string, not formats_test.event")
	wantError(t, refusal[event]("protobuf"), "not a pointer to a protobuf message")
	wantError(t, refusal[[]int]("csv"), "not a flat struct")
	wantError(t, refusal[chan int]("json"), "no form for chan int")
}

func TestTestKitUsesTheCodecsThatTheSpecChose(t *testing.T) {
	in, out := weir.NewSource("in", codec.JSON[event]()), weir.NewSink("out", codec.JSON[event]())
	r := weirtest.Start(t, func(p *weir.Pipeline) { weir.Read(p, in).To(out) },
		weirtest.Set("sources.in.codec", "csv"), weirtest.Set("sources.in.decimal_comma", true), weirtest.Set("sinks.out.codec", "yson"))
	r.CrashAtCommit(1) // so that the record is decoded from its bytes
	weirtest.Send(r, in, event{Name: "a", Size: 1.5})
	weirtest.SendBytes(r, in, []byte(`b,"2,5",`), []byte(`{"name":"c"}`))
	weirtest.Output(r, out).InOrder(event{Name: "a", Size: 1.5}, event{Name: "b", Size: 2.5})
	r.DeadLetters().Reasons(deadletter.Undecodable)

	// CBOR carries this string, and the pipeline's JSON would not.
	r = weirtest.Start(t, func(p *weir.Pipeline) { weir.Read(p, in).To(out) },
		weirtest.Set("sources.in.codec", "cbor"), weirtest.Set("sinks.out.codec", "cbor"))
	weirtest.Send(r, in, event{Name: "\xFF"})
	weirtest.Output(r, out).InOrder(event{Name: "\xFF"})
}
