package main

import (
	"strings"
	"testing"

	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/deadletter"
	"github.com/weirstream/weir/spec"
	"github.com/weirstream/weir/weirtest"
)

func TestANullLineIsADeadLetterEvenWhenUnparsedRowsAreDropped(t *testing.T) {
	r := weirtest.Start(t, Build, weirtest.Set("steps.parse.params.drop_unparsed", true))
	weirtest.SendBytes(r, Logs, []byte("null"), []byte("{}"))
	r.DeadLetters().Reasons(deadletter.Rejected)
}

func TestRowsCanHaveNoCodecButJSON(t *testing.T) {
	err := app.Validate("logparser", Build, app.Config{Spec: &spec.Spec{Sources: map[string]spec.Source{"logs": {Codec: "yson"}}}})
	if err == nil || !strings.Contains(err.Error(), "no codec but json") {
		t.Errorf("got %v", err)
	}
}
