package weir_test

import (
	"context"
	"testing"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/weirtest"
)

type service interface {
	Answer(ctx context.Context, e event) (string, error)
}

type serviceFunc func(context.Context, event) (string, error)

func (f serviceFunc) Answer(ctx context.Context, e event) (string, error) { return f(ctx, e) }

var remote = weir.NewResource("remote", func(context.Context, struct{}) (service, error) { return nil, nil })

func TestASlowCallHoldsUpOnlyItsKeyAndSurvivesACrash(t *testing.T) {
	slow := serviceFunc(func(ctx context.Context, e event) (string, error) {
		weirtest.Takes(ctx, time.Duration(e.Second)*time.Second)
		return e.Says, nil
	})
	r := weirtest.Start(t, func(p *weir.Pipeline) {
		weir.Call("call", keyedEvents(p, events), remote, service.Answer).To(lines)
	}, weirtest.Fake(remote).With(slow))

	weirtest.Send(r, events, event{"a", 5, "first"}, event{"a", 0, "second"}, event{"b", 0, "other"})
	weirtest.Output(r, lines).InOrder("other")
	r.Advance(4 * time.Second)
	r.Crash()
	r.Advance(4 * time.Second)
	weirtest.Output(r, lines).Empty()
	r.End()
	weirtest.Output(r, lines).InOrder("first", "second")
	wantNothingStored(t, r)
}
