package weirtest_test

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"go.uber.org/mock/gomock"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/weirtest"
)

// A mockPager does what one from mockgen would.
type mockPager struct{ ctrl *gomock.Controller }

func (m *mockPager) Page(text string) error {
	err, _ := m.ctrl.Call(m, "Page", text)[0].(error)
	return err
}

func (m *mockPager) expectPage(text any) *gomock.Call {
	return m.ctrl.RecordCallWithMethodType(m, "Page", reflect.TypeOf(m.Page), text)
}

func TestFakeTakesThePlaceOfAResource(t *testing.T) {
	t.Parallel()
	fake := &fakePager{}
	weirtest.Run(t, paging, weirtest.Fake(pager).With(fake), weirtest.Input(words, "a"))
	weirtest.Step[string, string, count](t, paging, "count", weirtest.Fake(pager).With(fake)).Process("b", "b")
	equal(t, fake.pages, []string{"a", "b"})
}

func TestGomockMockIsAFake(t *testing.T) {
	t.Parallel()
	mock := &mockPager{gomock.NewController(t)}
	mock.expectPage("a").Return(nil).Times(2)
	r := weirtest.Run(t, paging, weirtest.Fake(pager).With(mock), weirtest.Input(words, "a", "a"))
	weirtest.Output(r, counts).InOrder(count{"a", 1}, count{"a", 2})
}

func TestUnexpectedCallToAMockNamesTheStep(t *testing.T) {
	t.Parallel()
	got := record(t, func(t testing.TB) {
		weirtest.Run(t, paging, weirtest.Fake(pager).With(&mockPager{gomock.NewController(t)}), weirtest.Input(words, "a"))
	}).failures
	if len(got) != 2 || !strings.HasPrefix(got[0], "Unexpected call to *weirtest_test.mockPager.Page([a])") {
		t.Fatalf("the failures are %q", got)
	}
	equal(t, got[1], `step "count" ended its goroutine, as t.Fatal and a mock's unexpected call do`)
}

func TestRealResourceIsOpenedFromTheSpec(t *testing.T) {
	t.Parallel()
	h := weirtest.Func(t, func(c *weir.Context[string, string], text string) error {
		c.Emit(pager.Get(c).Page(text).Error())
		return nil
	}, weirtest.Uses(pager), weirtest.Fake(pager).With(&fakePager{}), weirtest.Real(pager), weirtest.Set("resources.pager.team", "ops"))
	h.Process("a", "a").InOrder("woke ops")
}

func outage() weirtest.Option {
	down := weir.Retryable(errBoom)
	return weirtest.Fake(pager).With(&fakePager{errs: []error{down, down, down}})
}

func TestOutageIsWaitedOutOnTheTestsClock(t *testing.T) {
	t.Parallel()
	r := weirtest.Start(t, paging, outage(), weirtest.AllowFailures(), weirtest.Input(words, "a"))
	weirtest.Output(r, counts).Empty()
	equal(t, r.Trouble() != nil, true)
	r.Advance(time.Minute)
	weirtest.Output(r, counts).InOrder(count{"a", 1})
	equal(t, r.Trouble(), nil)
}

func TestRunWaitsOutAnOutageByItself(t *testing.T) {
	t.Parallel()
	r := weirtest.Run(t, paging, outage(), weirtest.AllowFailures(), weirtest.Input(words, "a"))
	weirtest.Output(r, counts).InOrder(count{"a", 1})
}
