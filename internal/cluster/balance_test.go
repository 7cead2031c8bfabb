package cluster_test

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/weirstream/weir/internal/broker"
	"github.com/weirstream/weir/internal/cluster"
)

func TestBalanceIsEvenAndMovesTheFewestShares(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		shares, peers := rapid.IntRange(1, 24).Draw(t, "shares"), make([]broker.Peer, rapid.IntRange(1, 9).Draw(t, "peers"))
		holders := rapid.SliceOfN(rapid.IntRange(-1, len(peers)-1), shares, shares).Draw(t, "holders")
		for i := range peers {
			peers[i].Note = cluster.NoteOf(1, true, rapid.SliceOfDistinct(rapid.IntRange(0, shares-1), rapid.ID).Draw(t, "stored")...)
		}
		for share, holder := range holders {
			if holder >= 0 {
				peers[holder].Holds = append(peers[holder].Holds, share)
			}
		}

		loads, kept := make([]int, len(peers)), 0
		for share, owner := range cluster.Balance(peers, shares) {
			if loads[owner]++; owner == holders[share] {
				kept++
			}
		}
		if slices.Max(loads)-slices.Min(loads) > 1 {
			t.Fatalf("the loads are %v", loads)
		}
		// Each can keep the smaller load, and as many as there are shares left over one more.
		least, keepable, withMore := shares/len(peers), 0, 0
		for _, peer := range peers {
			if keepable += min(len(peer.Holds), least); len(peer.Holds) > least {
				withMore++
			}
		}
		if keepable += min(withMore, shares%len(peers)); kept != keepable {
			t.Fatalf("%d shares stay where they are, and %d could", kept, keepable)
		}
	})
}

func TestBalancePrefersTheHolderThenTheStateAndOneLayout(t *testing.T) {
	t.Parallel()
	const old, next = 1, 2
	peer := func(note []byte, holds ...int) broker.Peer { return broker.Peer{Holds: holds, Note: note} }
	stores := func(shares ...int) []byte { return cluster.NoteOf(old, true, shares...) }
	for name, c := range map[string]struct {
		peers []broker.Peer
		want  []int
	}{
		"free shares go to their state":       {[]broker.Peer{peer(stores(1, 3)), peer(stores(0, 2))}, []int{1, 0, 1, 0}},
		"a newcomer gets those that it has":   {[]broker.Peer{peer(stores(), 0, 1, 2, 3), peer(stores(0, 2))}, []int{1, 0, 1, 0}},
		"a holder comes before state":         {[]broker.Peer{peer(stores(2, 3), 0, 1), peer(stores(0, 1), 2, 3)}, []int{0, 0, 1, 1}},
		"evenness comes before state":         {[]broker.Peer{peer(stores(0, 1)), peer(stores())}, []int{0, 1}},
		"the layout that runs keeps all":      {[]broker.Peer{peer(cluster.NoteOf(next, true)), peer(cluster.NoteOf(old, false), 1)}, []int{1, 1}},
		"the layout that last ran gets all":   {[]broker.Peer{peer(cluster.NoteOf(next, false)), peer(stores())}, []int{1, 1}},
		"a stranger in the group gets no use": {[]broker.Peer{peer([]byte("?")), peer(stores())}, []int{1, 1}},
	} {
		wantEqual(t, name, cluster.Balance(c.peers, len(c.want)), c.want)
	}
}

func TestAWorkerThatJoinsOrStopsMovesOnlyTheSharesThatItMust(t *testing.T) {
	r := newRig(t, 6, counting)
	a, b := r.start(), r.start()
	r.sendToAll(manyKeys(40, 40)...)
	r.settle()
	ofA, ofB := a.Status().Shares, b.Status().Shares
	a.logged.Reset()
	b.logged.Reset()

	c := r.start()
	r.sendToAll(manyKeys(40, 40)...)
	r.wantExactCounts()
	a.wantShares(ofA[:2]...)
	b.wantShares(ofB[:2]...)
	wantEqual(t, "the newcomer's shares", len(c.Status().Shares), 2)

	c.stop()
	r.sendToAll(manyKeys(40, 40)...)
	r.wantExactCounts()
	a.wantShares(ofA...)
	b.wantShares(ofB...)
	wantEqual(t, "the restores", []int{a.restores(), b.restores()}, []int{1, 1})
}
