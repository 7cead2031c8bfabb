package workload

import (
	"testing"

	"github.com/weirstream/weir/bench/nexmark"
)

// The events span 34 s, and only the last two bids are in the last window, whose leaders are so tied.
const queryEvents, querySeed = 136_006, 5

func auctionSite() (events []nexmark.Event, bids []nexmark.Bid) {
	generator := nexmark.NewGenerator(querySeed)
	for i := range queryEvents {
		event := generator.At(i)
		if events = append(events, event); event.IsBid() {
			bids = append(bids, event.Bid)
		}
	}
	return events, bids
}

func checkQuery(t *testing.T, kind Kind, want Digest) {
	t.Helper()
	check(t, Job{Kind: kind, Records: queryEvents, Seed: querySeed}, want)
}

func TestConvertedBids(t *testing.T) {
	var want Digest
	_, bids := auctionSite()
	for _, bid := range bids {
		bid.Price = bid.Price * 908 / 1000
		want.add(bidChecksum(bid))
	}
	checkQuery(t, Q1, want)
}

func TestLocalOffers(t *testing.T) {
	var want Digest
	events, _ := auctionSite()
	people := map[int64]nexmark.Seller{}
	for _, e := range events {
		if p := e.Person; p != nil {
			people[p.ID] = nexmark.Seller{Name: p.Name, City: p.City, State: p.State}
		} else if a := e.Auction; a != nil && a.Category == 10 {
			switch seller := people[a.Seller]; seller.State {
			case "OR", "ID", "CA":
				want.add(offerChecksum(nexmark.Offer{Seller: seller, Auction: a.ID}))
			}
		}
	}
	checkQuery(t, Q3, want)
}

func TestHotAuctions(t *testing.T) {
	_, bids := auctionSite()
	windows := map[int64]map[int64]int64{}
	for _, bid := range bids {
		for end := bid.Millis/2000*2000 + 2000; end <= bid.Millis+10_000; end += 2000 {
			if windows[end] == nil {
				windows[end] = map[int64]int64{}
			}
			windows[end][bid.Auction]++
		}
	}
	var want Digest
	for end, counts := range windows {
		var most int64
		for _, count := range counts {
			most = max(most, count)
		}
		for auction, count := range counts {
			if count == most {
				want.add(hotAuctionChecksum(nexmark.HotAuction{Auction: auction, EndMillis: end, Bids: count}))
			}
		}
	}
	if want.Count == int64(len(windows)) {
		t.Error("no window has a tie")
	}
	checkQuery(t, Q5, want)
}

func TestNewSellers(t *testing.T) {
	var want Digest
	events, _ := auctionSite()
	unsold := map[int64]nexmark.NewSeller{}
	for _, e := range events {
		start := e.Millis / 10_000 * 10_000
		if p := e.Person; p != nil {
			unsold[p.ID] = nexmark.NewSeller{ID: p.ID, Name: p.Name, StartMillis: start}
		} else if a := e.Auction; a != nil && unsold[a.Seller].StartMillis == start {
			want.add(newSellerChecksum(unsold[a.Seller]))
			delete(unsold, a.Seller)
		}
	}
	checkQuery(t, Q8, want)
}

func TestBidderSessions(t *testing.T) {
	var want Digest
	_, bids := auctionSite()
	open := map[int64]nexmark.Session{}
	for _, bid := range bids {
		session := open[bid.Bidder]
		if bid.Millis >= session.EndMillis {
			if session.Bids > 0 {
				want.add(sessionChecksum(session))
			}
			session = nexmark.Session{Bidder: bid.Bidder, StartMillis: bid.Millis}
		}
		session.EndMillis, session.Bids = bid.Millis+10_000, session.Bids+1
		open[bid.Bidder] = session
	}
	for _, session := range open {
		want.add(sessionChecksum(session))
	}
	checkQuery(t, Q11, want)
}
