// Package nexmark holds five queries of the Nexmark suite, over the events of an auction site, and a
// seeded generator of those events.
package nexmark

import (
	"time"

	"github.com/weirstream/weir/bench/internal/seeded"
)

// An Event is one of three things. Nearly all are bids, so a bid is held in place and not allocated.
type Event struct {
	Millis  int64
	Person  *Person
	Auction *Auction
	Bid     Bid
}

// IsBid reports whether the event is neither of the others.
func (e Event) IsBid() bool { return e.Person == nil && e.Auction == nil }

// Time returns when the event happened.
func (e Event) Time() time.Time { return time.UnixMilli(e.Millis) }

// A Person has registered. It takes about 200 bytes.
type Person struct {
	ID                         int64
	Name, City, State, Profile string
}

// An Auction has opened. It takes about 500 bytes.
type Auction struct {
	ID, Seller, Category, Reserve int64
	Item, Description             string
}

// A Bid has been made. It takes about 100 bytes.
type Bid struct {
	Auction, Bidder, Price, Millis int64
	Note                           string
}

const (
	// A round is one person, three auctions, and then bids.
	roundEvents   = 50
	roundAuctions = 3

	// Only the newest people and auctions take part, and each hundredth is the hot one in its time.
	activePeople   = 1000
	activeAuctions = 100
	hotSpell       = 100

	// Ten million events span 250 windows of 10 s.
	startMillis    = 1_600_000_000_000
	eventsPerMilli = 4
)

var states = [...]string{"CA", "ID", "MT", "NV", "OR", "UT"}

// A Generator makes events, in time order. Nexmark.java makes the same ones.
type Generator struct {
	words, notes, profiles, descriptions texts
	seed                                 uint64
}

// texts are made ahead, so that a run times the query and not the making of padding.
type texts [256]string

func newTexts(seed uint64, length int) (t texts) {
	letters := make([]byte, length)
	for i := range t {
		for j := range letters {
			letters[j] = 'a' + byte(seeded.Below(26, seeded.Aside(seed, length<<20|i<<10|j)))
		}
		t[i] = string(letters)
	}
	return t
}

func (t *texts) pick(random uint64) string { return t[byte(random)] }

// NewGenerator returns the generator of a seed.
func NewGenerator(seed uint64) *Generator {
	return &Generator{newTexts(seed, 12), newTexts(seed, 68), newTexts(seed, 160), newTexts(seed, 450), seed}
}

// At returns the event with an index.
func (g *Generator) At(index int) (event Event) {
	g.Fill(&event, index)
	return event
}

// Fill is At for an event that is zero, and saves copying one.
func (g *Generator) Fill(event *Event, index int) {
	round, place := int64(index/roundEvents), int64(index%roundEvents)
	a := seeded.At(g.seed, index)
	b := seeded.Scramble(a)
	c := seeded.Scramble(b)
	event.Millis = startMillis + int64(index/eventsPerMilli)
	switch {
	case place == 0:
		event.Person = &Person{
			ID: round, Name: g.words.pick(a), City: g.words.pick(b),
			State: states[seeded.Below(int64(len(states)), a)], Profile: g.profiles.pick(c),
		}
	case place <= roundAuctions:
		event.Auction = &Auction{
			ID: round*roundAuctions + place - 1, Seller: choose(round, activePeople, 3, a),
			Category: 10 + seeded.Below(5, b), Reserve: price(c),
			Item: g.words.pick(b), Description: g.descriptions.pick(c),
		}
	default:
		bid := &event.Bid
		bid.Auction, bid.Bidder = choose((round+1)*roundAuctions-1, activeAuctions, 2, a), choose(round, activePeople, 3, b)
		bid.Price, bid.Millis, bid.Note = price(c), event.Millis, g.notes.pick(c)
	}
}

// choose returns the hot ID in so many quarters of all cases, and else any that is active.
func choose(newest, active int64, hotQuarters, random uint64) int64 {
	if random&3 < hotQuarters {
		return newest - newest%hotSpell
	}
	return newest - seeded.Below(min(active, newest+1), random)
}

func price(random uint64) int64 { return 100 + seeded.Below(1_000_000, random) }
