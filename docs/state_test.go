package docs_test

import (
	"testing"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/weirtest"
)

type Transfer struct {
	Account string
	Cents   int64
}

var (
	Transfers = weir.NewSource("transfers", codec.JSON[Transfer]())
	Closed    = weir.NewSink("closed", codec.Text())
)

type Balance struct {
	Cents    int64
	Currency string
}

var balance = weir.NewValue[Balance]("balance").WithVersion(3,
	weir.Migrate(1, func(euros int64) int64 { return 100 * euros }),
	weir.Migrate(2, func(cents int64) Balance { return Balance{cents, "EUR"} }),
)

type accounts struct{}

func (accounts) Process(c *weir.Context[string, string], t Transfer) error {
	balance.Mut(c).Cents += t.Cents
	return nil
}

func (accounts) OnVisit(c *weir.Context[string, string]) error {
	if b, _ := balance.Get(c); b.Cents == 0 {
		balance.Clear(c)
		c.Emit(c.Key())
	}
	return nil
}

func buildAccounts(p *weir.Pipeline) {
	byAccount := weir.KeyBy(weir.Read(p, Transfers), func(t Transfer) string { return t.Account })
	weir.Process("accounts", byAccount, func() accounts { return accounts{} },
		weir.Uses(balance), weir.VisitEvery(24*time.Hour)).To(Closed)
}

func TestAnAccountInEurosIsMigratedAndClosedOnceItIsEmpty(t *testing.T) {
	euros := weir.NewValue[int64]("balance")
	r := weirtest.Start(t, func(p *weir.Pipeline) {
		byAccount := weir.KeyBy(weir.Read(p, Transfers), func(t Transfer) string { return t.Account })
		weir.ProcessFunc("accounts", byAccount, func(*weir.Context[string, weir.None], Transfer) error { return nil }, weir.Uses(euros))
	})
	euros.Set(r.State("accounts", "ann"), 2)
	euros.Set(r.State("accounts", "bo"), 3)

	r.Upgrade(buildAccounts)
	weirtest.Send(r, Transfers, Transfer{"ann", -200})
	r.Advance(48 * time.Hour)
	weirtest.Output(r, Closed).InOrder("ann")
	if got, _ := balance.Get(r.State("accounts", "bo")); got != (Balance{300, "EUR"}) {
		t.Errorf("the balance is %v", got)
	}
}
