// Package brokertest checks an implementation of the broker seam against the seam's contract.
package brokertest

import (
	"testing"

	"github.com/weirstream/weir/internal/broker"
)

// Run runs the checks as parallel subtests. Connect returns a new client each time, and the clients
// of one subtest reach the same brokers. Run closes them. The names that it uses are random, so the
// brokers may be shared with other tests.
func Run(t *testing.T, connect func(t *testing.T) broker.Client) {
	for _, check := range []struct {
		name string
		run  func(*Rig)
	}{
		{"DescribeMakesNoTopic", describeMakesNoTopic},
		{"CreateKeepsATopicThatExists", createKeepsATopicThatExists},
		{"OffsetsFindsEndsAndTimes", offsetsFindsEndsAndTimes},
		{"RecordsComeBackAsWritten", recordsComeBackAsWritten},
		{"TheLargestRecordFits", theLargestRecordFits},
		{"ReadStopsWhereItIsTold", readStopsWhereItIsTold},
		{"ReadyIsCalledForNewRecords", readyIsCalledForNewRecords},
		{"AnUnreadCursorHoldsNoOtherUp", anUnreadCursorHoldsNoOtherUp},
		{"OffsetsOutsideTheLogAreErrors", offsetsOutsideTheLogAreErrors},
		{"ACommitWritesRecordsAndOffsets", aCommitWritesRecordsAndOffsets},
		{"AnOffsetCanBeWhereTheRecordsEnd", anOffsetCanBeWhereTheRecordsEnd},
		{"PositionReachesTheEndAfterCommits", positionReachesTheEndAfterCommits},
		{"ALargeTransactionKeepsItsOrder", aLargeTransactionKeepsItsOrder},
		{"AFailedTransactionLeavesNothing", aFailedTransactionLeavesNothing},
		{"APartitionMovesOnlyOnceReleased", aPartitionMovesOnlyOnceReleased},
		{"ALeaseThatIsOverCannotCommit", aLeaseThatIsOverCannotCommit},
		{"CommitsRideOutRebalances", commitsRideOutRebalances},
		{"TheLeaderSeesNotesAndHolds", theLeaderSeesNotesAndHolds},
	} {
		t.Run(check.name, func(t *testing.T) {
			t.Parallel()
			check.run(NewRig(t, connect))
		})
	}
}
