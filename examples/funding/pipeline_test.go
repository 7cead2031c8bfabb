package main

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/deadletter"
	"github.com/weirstream/weir/weirtest"
)

// A fakeAPI takes a second over each call.
type fakeAPI struct {
	amounts map[string]int64
	err     error
}

func (f *fakeAPI) Funding(ctx context.Context, c Company) (Funding, error) {
	weirtest.Takes(ctx, time.Second)
	return Funding{c.ID, f.amounts[c.ID]}, f.err
}

func startWithFake(t *testing.T) (*weirtest.Runner, *fakeAPI) {
	fake := &fakeAPI{amounts: map[string]int64{"c1": 1200, "c2": 5}}
	return weirtest.Start(t, Build, weirtest.SpecFile("spec.yaml"), weirtest.Fake(Service).With(fake)), fake
}

func TestCompaniesAreAskedAboutAtOnceAndStayInOrder(t *testing.T) {
	r, _ := startWithFake(t)
	weirtest.Send(r, Companies, Company{"c2"}, Company{"unknown"}, Company{"c1"})
	r.Advance(time.Second)
	weirtest.Output(r, Funded).InOrder(Funding{"c2", 5}, Funding{"unknown", 0}, Funding{"c1", 1200})
}

func TestOutageAndCrashLoseNoCompany(t *testing.T) {
	r, fake := startWithFake(t)
	fake.err = weir.Retryable(errors.New("busy"))
	weirtest.Send(r, Companies, Company{"c1"}, Company{"c2"})
	r.Advance(time.Hour)
	r.Crash()
	weirtest.Output(r, Funded).Empty()

	fake.err = nil
	r.End()
	weirtest.Output(r, Funded).InOrder(Funding{"c1", 1200}, Funding{"c2", 5})
}

func TestCompanyWithNoUsableIDIsADeadLetter(t *testing.T) {
	r, _ := startWithFake(t)
	weirtest.Send(r, Companies, Company{}, Company{".."})
	r.End()
	weirtest.Output(r, Funded).Empty()
	r.DeadLetters().Reasons(deadletter.Rejected, deadletter.Rejected)
}
