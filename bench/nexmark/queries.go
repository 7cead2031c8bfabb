package nexmark

import (
	"cmp"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/window"
)

// MaxDelay is how far the watermark trails the events.
const MaxDelay = 4 * time.Second

const (
	windowSize = 10 * time.Second
	slide      = 2 * time.Second
	sessionGap = 10 * time.Second
)

func bids(events weir.Stream[Event]) weir.Stream[Event] {
	return events.Filter(Event.IsBid)
}

// ConvertedBids is q1: each bid, with its price in another currency.
func ConvertedBids(events weir.Stream[Event]) weir.Stream[Bid] {
	return weir.Map(bids(events), func(e Event) Bid {
		return Bid{e.Bid.Auction, e.Bid.Bidder, e.Bid.Price * 908 / 1000, e.Bid.Millis, e.Bid.Note}
	})
}

// A Seller is what q3 keeps of a person.
type Seller struct{ Name, City, State string }

// An Offer is an auction and its seller.
type Offer struct {
	Seller
	Auction int64
}

// LocalOffers is q3: the auctions of category 10 whose sellers live in one of three states.
func LocalOffers(events weir.Stream[Event]) weir.Stream[Offer] {
	people := events.Filter(func(e Event) bool {
		return e.Person != nil && (e.Person.State == "OR" || e.Person.State == "ID" || e.Person.State == "CA")
	})
	auctions := events.Filter(func(e Event) bool { return e.Auction != nil && e.Auction.Category == 10 })
	return weir.ProcessAll("offers", func() sellerJoin { return sellerJoin{} },
		weir.On(weir.KeyBy(people, func(e Event) int64 { return e.Person.ID }), sellerJoin.person),
		weir.On(weir.KeyBy(auctions, func(e Event) int64 { return e.Auction.Seller }), sellerJoin.auction),
		weir.Uses(knownSeller, waitingAuctions))
}

var (
	knownSeller     = weir.NewValue[Seller]("seller")
	waitingAuctions = weir.NewList[int64]("waiting")
)

// A sellerJoin has no bound in time, and either side may come first.
type sellerJoin struct{}

func (sellerJoin) person(c *weir.Context[int64, Offer], e Event) error {
	seller := Seller{e.Person.Name, e.Person.City, e.Person.State}
	knownSeller.Set(c, seller)
	for auction := range waitingAuctions.All(c) {
		c.Emit(Offer{seller, auction})
	}
	waitingAuctions.Clear(c)
	return nil
}

func (sellerJoin) auction(c *weir.Context[int64, Offer], e Event) error {
	if seller, ok := knownSeller.Get(c); ok {
		c.Emit(Offer{seller, e.Auction.ID})
	} else {
		waitingAuctions.Append(c, e.Auction.ID)
	}
	return nil
}

// A HotAuction had as many bids as any other in a window.
type HotAuction struct{ Auction, EndMillis, Bids int64 }

// HotAuctions is q5: the auctions with the most bids in each sliding window.
func HotAuctions(events weir.Stream[Event]) weir.Stream[HotAuction] {
	byAuction := weir.KeyBy(bids(events), func(e Event) int64 { return e.Bid.Auction })
	counts := window.Count("bids", byAuction, window.Sliding(windowSize, slide))
	// A count is timed at its window's end, so each slide holds the counts of one window.
	byEnd := weir.KeyBy(counts, func(r window.Result[int64, int64]) int64 { return r.End.UnixMilli() })
	hottest := window.Aggregate("hottest", byEnd, window.Tumbling(slide), window.Fold(
		func(l *leaders, r window.Result[int64, int64]) { l.challenge(r.Value, r.Key) },
		func(l, other *leaders) { l.challenge(other.Bids, other.Auctions...) }))
	return weir.FlatMap(hottest, func(r window.Result[int64, leaders]) (hot []HotAuction) {
		for _, auction := range r.Value.Auctions {
			hot = append(hot, HotAuction{auction, r.Key, r.Value.Bids})
		}
		return hot
	})
}

// leaders are the auctions that share the greatest count of bids.
type leaders struct {
	Bids     int64
	Auctions []int64
}

func (l *leaders) challenge(bids int64, auctions ...int64) {
	if bids > l.Bids {
		*l = leaders{Bids: bids}
	}
	if bids == l.Bids {
		l.Auctions = append(l.Auctions, auctions...)
	}
}

// A NewSeller registered and opened an auction in one window.
type NewSeller struct {
	ID          int64
	Name        string
	StartMillis int64
}

// activity is what a person did in a window. It has their name only if they registered in it.
type activity struct {
	Name string
	Sold bool
}

// NewSellers is q8.
func NewSellers(events weir.Stream[Event]) weir.Stream[NewSeller] {
	byPerson := weir.KeyBy(events.Filter(func(e Event) bool { return !e.IsBid() }), func(e Event) int64 {
		if e.Person != nil {
			return e.Person.ID
		}
		return e.Auction.Seller
	})
	activities := window.Aggregate("activity", byPerson, window.Tumbling(windowSize), window.Fold(
		func(a *activity, e Event) {
			if e.Person != nil {
				a.Name = e.Person.Name
			} else {
				a.Sold = true
			}
		},
		func(a, other *activity) { *a = activity{cmp.Or(a.Name, other.Name), a.Sold || other.Sold} }))
	both := activities.Filter(func(r window.Result[int64, activity]) bool { return r.Value.Name != "" && r.Value.Sold })
	return weir.Map(both, func(r window.Result[int64, activity]) NewSeller {
		return NewSeller{r.Key, r.Value.Name, r.Start.UnixMilli()}
	})
}

// A Session is a bidder's run of bids with no long pause.
type Session struct{ Bidder, StartMillis, EndMillis, Bids int64 }

// BidderSessions is q11.
func BidderSessions(events weir.Stream[Event]) weir.Stream[Session] {
	byBidder := weir.KeyBy(bids(events), func(e Event) int64 { return e.Bid.Bidder })
	return weir.Map(window.Count("sessions", byBidder, window.Session(sessionGap)), func(r window.Result[int64, int64]) Session {
		return Session{r.Key, r.Start.UnixMilli(), r.End.UnixMilli(), r.Value}
	})
}
