// Package broker is the seam between the cluster runtime and Kafka: topics, a consumer group and
// transactions, and nothing of pipelines. A simulation puts an in-memory log behind it.
package broker

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/weirstream/weir/connect"
)

// A Client reaches one cluster of brokers. Any goroutine may call it.
//
// A call that takes a context waits out an outage for as long as the context allows. Any other error
// is final, and is one line that says what is wrong and what to do.
type Client interface {
	// Describe fails with [ErrNoTopic] if there is no such topic, and never makes one.
	Describe(ctx context.Context, topic string) (Topic, error)
	// Create makes a topic that keeps its records for ever, unless one has that name already.
	// Once it returns, the topic can be described, read and written.
	Create(ctx context.Context, topic NewTopic) error

	// Offsets returns, for each of a topic's partitions, the first offset whose record has that time
	// in Unix milliseconds or a later one, or else its end. It also takes [Oldest] and [Newest].
	Offsets(ctx context.Context, topic string, at int64) ([]int64, error)
	// Read starts to fetch a partition. It calls ready, which must not block, when there is more to
	// read or an error. A partition has at most one open cursor.
	Read(from Partition, offset int64, ready func()) Cursor
	// Append writes a record outside any transaction.
	Append(ctx context.Context, record *Record) error
	// Purge removes the records before some offsets.
	Purge(ctx context.Context, before map[Partition]int64) error

	// Join makes the client a member of a group. It aborts any transaction that was left open under
	// the same ID, and does not wait for the member to be given partitions.
	Join(ctx context.Context, membership Membership) (Member, error)
	// Members counts those of a group, which need not exist.
	Members(ctx context.Context, group string) (int, error)
	// Committed returns the offsets that a group's transactions have committed, not waiting for open ones.
	// A transaction's offsets and records may show a moment after its commit has returned.
	Committed(ctx context.Context, group string) (map[Partition]Offset, error)
	// Settled returns a group's offset in one partition, which is zero if it has none. It waits for any
	// transaction that has sent one, and so may still commit it.
	Settled(ctx context.Context, group string, in Partition) (Offset, error)

	// Trouble returns the outage that is being waited out, if there is one.
	Trouble() error
	Close()
}

// The ends of a partition. Newest is the high watermark, and so lies beyond open transactions.
const (
	Newest = -1
	Oldest = -2
)

// Errors that the runtime tells apart.
var (
	ErrNoTopic = errors.New("the topic does not exist")
	// ErrOutOfRange says that a partition no longer has, or never had, the offset that is to be read.
	ErrOutOfRange = errors.New("the offset is not in the log")
	// ErrInDoubt says that a transaction was refused for a lease that is over, or may or may not have
	// committed. Its writer must forget all that it holds in memory, and read the log to go on.
	ErrInDoubt = errors.New("the transaction may not have committed")
)

// A Partition is one of a topic's.
type Partition struct {
	Topic string
	Index int
}

// A Topic describes one that exists.
type Topic struct {
	// ID is new each time that a topic of the name is made.
	ID         [16]byte
	Partitions int
	// MaxRecordBytes is the most that the key, value and headers of a record may take together, with
	// [HeaderBytes] more for each header.
	MaxRecordBytes int
	// IsCompacted says that each record needs a key, and that tombstones are kept for TombstoneLife.
	IsCompacted   bool
	TombstoneLife time.Duration
	// IsTrimmed says that the brokers delete old records, by age or by the size of the log.
	IsTrimmed bool
	// MaxAge and MaxAhead, unless 0, bound a record's time: the topic would refuse or soon delete
	// one that is further from the clock.
	MaxAge, MaxAhead time.Duration
}

// HeaderBytes is what a header takes besides its key and value, at most.
const HeaderBytes = 10

// A NewTopic describes one to make.
type NewTopic struct {
	Name           string
	Partitions     int
	IsCompacted    bool
	MaxRecordBytes int
}

// A Record is one to write, to the partition that it names. A zero time is the time of writing.
type Record struct {
	Topic string
	connect.Record
}

// A Cursor reads the committed records of one partition. It fetches ahead, within a bound, and one
// that is not read holds no other up. It belongs to one goroutine at a time.
type Cursor interface {
	// Read visits the records that have arrived and lie before an offset, until visit returns false.
	// It never waits. The record is good during the visit, and the bytes that it points to for ever.
	Read(before int64, visit func(offset int64, record *connect.Record) (more bool)) error
	// Position is the offset that the next Read starts from. A Read that is not cut short moves it past
	// markers, aborted records and the gaps that compaction leaves, so it does reach a partition's end.
	Position() int64
	Close()
}

// A Membership says how to be in a group, whose members share out the partitions of one topic.
// The group fetches nothing from that topic.
type Membership struct {
	Group, Topic  string
	TransactionID string
	// Sources names the other topics that it commits offsets of, so that those do not expire while it runs.
	Sources []string
	// Note returns what the member tells the leader at each rebalance.
	Note func() []byte
	// Balance runs on the leader, and returns for each partition the index of the peer that should
	// have it. One that another peer holds is revoked first, and given out in the next rebalance.
	Balance func(peers []Peer, partitions int) []int
	// Changed, which must not block, is called when [Member.Leases] has something new.
	Changed func()
}

// A Peer is a member as the leader sees it. No two hold the same partition.
type Peer struct {
	Holds []int
	Note  []byte
}

// A Lease is a member's hold on a partition, without a break.
type Lease struct {
	Partition int
	// ID is new for each hold that the member gets.
	ID uint64
	// IsRevoked says that the group is waiting for [Member.Release]. Until then the lease is good.
	IsRevoked bool
}

// A Member is a place in a group, with a transactional producer.
type Member interface {
	// Leases returns those that the member holds, by partition, without waiting. One that is lost is
	// missing. The error is why the member can never hold any again.
	Leases() ([]Lease, error)
	Release(Lease)

	// Commit writes a transaction, and returns the offset after its last record in each partition.
	// It tries again, through rebalances and outages, while it knows that nothing has committed and that
	// the leases hold. Any error but [ErrInDoubt] is final. Calls to it do not overlap.
	Commit(ctx context.Context, transaction *Transaction) (ends map[Partition]int64, err error)

	// Close gives up every lease, and leaves the group unless the membership is static.
	// It may be called more than once, and during a commit.
	Close()
}

// A Transaction commits whole or not at all, and only if no one else has had any of its leases'
// partitions. It has a record and an offset at least.
type Transaction struct {
	Leases []Lease
	// Records may be gone through more than once. A record is good until the next, and the bytes that
	// it points to until Commit returns.
	Records iter.Seq[*Record]
	// An offset that is at [Newest] stands for the one after the transaction's last record in that partition.
	Offsets map[Partition]Offset
}

// OffsetsAt returns the offsets to commit, given where the transaction's records have ended.
func (t *Transaction) OffsetsAt(ends map[Partition]int64) map[Partition]Offset {
	offsets := make(map[Partition]Offset, len(t.Offsets))
	for partition, offset := range t.Offsets {
		if end, isWritten := ends[partition]; offset.At != Newest {
			offsets[partition] = offset
		} else if isWritten {
			offsets[partition] = Offset{At: end, Note: offset.Note}
		}
	}
	return offsets
}

// An Offset is how far a group has read a partition.
type Offset struct {
	At   int64
	Note string
}
