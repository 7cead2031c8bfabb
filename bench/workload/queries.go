package workload

import (
	"github.com/weirstream/weir"
	"github.com/weirstream/weir/bench/nexmark"
)

type auctionEvents struct {
	decodeOnly[nexmark.Event]
	generator *nexmark.Generator
}

func (a auctionEvents) Decode(data []byte, event *nexmark.Event) error {
	a.generator.Fill(event, indexIn(data))
	return nil
}

// query is workload E.
func query(j Job) Sides {
	events := auctionEvents{generator: nexmark.NewGenerator(j.Seed)}
	return Sides{Weir: func() (Digest, error) {
		return runGenerated(j, events, func(p *weir.Pipeline, source *weir.Source[nexmark.Event]) {
			timing := weir.EventTime(nexmark.Event.Time).MaxDelay(nexmark.MaxDelay)
			switch j.Kind {
			case Q1:
				sumUp(nexmark.ConvertedBids(weir.Read(p, source)), bidChecksum)
			case Q3:
				sumUp(nexmark.LocalOffers(weir.Read(p, source)), offerChecksum)
			case Q5:
				sumUp(nexmark.HotAuctions(weir.Read(p, source, timing)), hotAuctionChecksum)
			case Q8:
				sumUp(nexmark.NewSellers(weir.Read(p, source, timing)), newSellerChecksum)
			case Q11:
				sumUp(nexmark.BidderSessions(weir.Read(p, source, timing)), sessionChecksum)
			}
		})
	}}
}

func bidChecksum(b nexmark.Bid) uint64 {
	return checksum(b.Note, b.Auction, b.Bidder, b.Price, b.Millis)
}

func offerChecksum(o nexmark.Offer) uint64 {
	return checksum(o.Name, o.Auction) + checksum(o.City, 1) + checksum(o.State, 2)
}

func hotAuctionChecksum(h nexmark.HotAuction) uint64 {
	return checksum("q5", h.Auction, h.EndMillis, h.Bids)
}

func newSellerChecksum(s nexmark.NewSeller) uint64 { return checksum(s.Name, s.ID, s.StartMillis) }

func sessionChecksum(s nexmark.Session) uint64 {
	return checksum("q11", s.Bidder, s.StartMillis, s.EndMillis, s.Bids)
}
