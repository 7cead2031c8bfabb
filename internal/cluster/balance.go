package cluster

import (
	"cmp"
	"slices"

	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/internal/broker"
)

// A workerNote is what a worker tells the group's leader. Workers of any release must be able to read it.
type workerNote struct {
	// Fingerprint is that of its layout, and IsRecorded says that the pipeline last ran with that one.
	Fingerprint uint64 `cbor:"1,keyasint"`
	IsRecorded  bool   `cbor:"2,keyasint"`
	// Stored lists the shares that it has on disk.
	Stored []int `cbor:"3,keyasint"`
}

var noteCodec = codec.CBOR[workerNote]()

type candidate struct {
	broker.Peer
	workerNote
	index, quota, given int
}

// balance gives each share to a peer. Their loads differ by one at most, and within that a share
// stays where it is, or else goes to a peer that has its state.
func balance(peers []broker.Peer, shares int) []int {
	all := eligible(peers)
	// Those that hold the most get the larger quotas, so that the fewest shares move.
	slices.SortStableFunc(all, func(a, b *candidate) int {
		return cmp.Or(cmp.Compare(len(b.Holds), len(a.Holds)), cmp.Compare(len(b.Stored), len(a.Stored)))
	})
	for i, c := range all {
		c.quota = (shares + len(all) - 1 - i) / len(all)
	}
	owners := slices.Repeat([]int{-1}, shares)
	storedByNewcomer := func(share int) bool {
		return slices.ContainsFunc(all, func(c *candidate) bool { return len(c.Holds) < c.quota && slices.Contains(c.Stored, share) })
	}
	for _, wants := range []func(*candidate, int) bool{
		func(c *candidate, share int) bool { return slices.Contains(c.Holds, share) && !storedByNewcomer(share) },
		func(c *candidate, share int) bool { return slices.Contains(c.Holds, share) },
		func(c *candidate, share int) bool { return slices.Contains(c.Stored, share) },
		func(*candidate, int) bool { return true },
	} {
		for share := range owners {
			var best *candidate
			for _, c := range all {
				if owners[share] < 0 && c.given < c.quota && wants(c, share) && (best == nil || c.given < best.given) {
					best = c
				}
			}
			if best != nil {
				owners[share], best.given = best.index, best.given+1
			}
		}
	}
	return owners
}

// eligible returns the peers of one layout: the one that is running, or else the one that last ran.
// So in an upgrade the new workers wait until the last old one has left.
func eligible(peers []broker.Peer) []*candidate {
	all := make([]*candidate, len(peers))
	for i, peer := range peers {
		all[i] = &candidate{Peer: peer, index: i}
		_ = noteCodec.Decode(peer.Note, &all[i].workerNote) // a stranger then has a layout of its own
	}
	rank := func(c *candidate) int {
		switch {
		case len(c.Holds) > 0:
			return 2
		case c.IsRecorded:
			return 1
		}
		return 0
	}
	chosen := slices.MaxFunc(all, func(a, b *candidate) int { return cmp.Compare(rank(a), rank(b)) }).Fingerprint
	return slices.DeleteFunc(all, func(c *candidate) bool { return c.Fingerprint != chosen })
}
