package nexmark

import (
	"math"
	"testing"
)

func TestEventsHaveTheSuitesMix(t *testing.T) {
	const events = 200_000
	generator := NewGenerator(1)
	var people, auctions, bids, hotSellers, hotAuctions, hotBidders float64
	countHot := func(count *float64, id int64, known float64) {
		if id < 0 || id >= int64(known) {
			t.Fatalf("an event refers to %d when there are only %g", id, known)
		}
		if id%hotSpell == 0 {
			*count++
		}
	}
	for i := range events {
		switch e := generator.At(i); {
		case e.Person != nil:
			people++
		case e.Auction != nil:
			auctions++
			countHot(&hotSellers, e.Auction.Seller, people)
		default:
			bids++
			countHot(&hotAuctions, e.Bid.Auction, auctions)
			countHot(&hotBidders, e.Bid.Bidder, people)
		}
	}
	for name, share := range map[string]struct{ got, want float64 }{
		"people": {people / events, 0.02}, "auctions": {auctions / events, 0.06}, "hot sellers": {hotSellers / auctions, 0.75},
		"hot auctions": {hotAuctions / bids, 0.5}, "hot bidders": {hotBidders / bids, 0.75},
	} {
		if math.Abs(share.got/share.want-1) > 0.03 {
			t.Errorf("the share of %s is %.3f; want %g", name, share.got, share.want)
		}
	}
}
