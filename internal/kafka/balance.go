package kafka

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstream/weir/internal/broker"
)

const nobody = -1

// encodeClaim writes what a member tells the leader. The generation also makes each claim differ
// from the last, without which a coordinator would answer a follower with no rebalance.
func encodeClaim(topic string, generation int32, partitions []int, note []byte, sources ...string) []byte {
	owned := kmsg.ConsumerMemberMetadataOwnedPartition{Topic: topic}
	for _, partition := range partitions {
		owned.Partitions = append(owned.Partitions, int32(partition))
	}
	claim := kmsg.NewConsumerMemberMetadata()
	claim.Version, claim.Topics, claim.UserData = 2, append([]string{topic}, sources...), note
	claim.Generation, claim.OwnedPartitions = generation, []kmsg.ConsumerMemberMetadataOwnedPartition{owned}
	return claim.AppendTo(nil)
}

// assign is the leader's part in a rebalance. A partition that is to move goes to nobody in this
// generation, which tells its holder to release it and ask for another.
func assign(membership broker.Membership, members []kmsg.JoinGroupResponseMember, generation int32, partitions int) ([]kmsg.SyncGroupRequestGroupAssignment, error) {
	slices.SortFunc(members, func(a, b kmsg.JoinGroupResponseMember) int { return cmp.Compare(a.MemberID, b.MemberID) })
	peers := make([]broker.Peer, len(members))
	holders := slices.Repeat([]int{nobody}, partitions)
	for i, m := range members {
		var claim kmsg.ConsumerMemberMetadata
		if err := claim.ReadFrom(m.ProtocolMetadata); err != nil {
			return nil, fmt.Errorf("member %q has sent a claim that cannot be read: %w", m.MemberID, err)
		}
		peers[i].Note = claim.UserData
		if claim.Generation < generation-1 { // It has missed a generation, and will drop its leases.
			continue
		}
		for _, owned := range claim.OwnedPartitions {
			for _, p := range owned.Partitions {
				if owned.Topic == membership.Topic && p >= 0 && int(p) < partitions && holders[p] == nobody {
					holders[p], peers[i].Holds = i, append(peers[i].Holds, int(p))
				}
			}
		}
	}

	given := make([][]int32, len(members))
	for p, peer := range membership.Balance(peers, partitions) {
		if p < partitions && peer >= 0 && peer < len(members) && (holders[p] == nobody || holders[p] == peer) {
			given[peer] = append(given[peer], int32(p))
		}
	}
	assignments := make([]kmsg.SyncGroupRequestGroupAssignment, len(members))
	for i, m := range members {
		assignment := kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: membership.Topic, Partitions: given[i]}}}
		assignments[i] = kmsg.SyncGroupRequestGroupAssignment{MemberID: m.MemberID, MemberAssignment: assignment.AppendTo(nil)}
	}
	return assignments, nil
}

func decodeAssignment(data []byte, topic string) (partitions []int, err error) {
	if len(data) == 0 {
		return nil, nil
	}
	var assignment kmsg.ConsumerMemberAssignment
	if err := assignment.ReadFrom(data); err != nil {
		return nil, fmt.Errorf("the leader has sent an assignment that cannot be read: %w", err)
	}
	for _, t := range assignment.Topics {
		for _, p := range t.Partitions {
			if t.Topic == topic {
				partitions = append(partitions, int(p))
			}
		}
	}
	return partitions, nil
}
