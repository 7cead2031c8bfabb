package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirstream/weir/internal/broker"
)

// partingTimeout bounds the courtesies of a member that is stopping: aborting its transaction and
// leaving its group. Without them the next owner waits for a timeout, but nothing goes wrong.
const partingTimeout = 2 * time.Second

// Commit writes the records, then the offsets, and then ends the transaction.
//
// The offsets carry a generation in which the member held all the leases, and the coordinator takes
// them only while that generation is current. So every record is in the log before anyone else can
// be given a partition. The transaction may still commit after that: the next owner has to read up
// to the high watermark, which makes it wait for the outcome.
func (m *member) Commit(ctx context.Context, transaction *broker.Transaction) (map[broker.Partition]int64, error) {
	if len(transaction.Offsets) == 0 {
		return nil, errors.New("a transaction has no offset, so the group could not refuse it for a lost lease")
	}
	m.committing <- struct{}{}
	defer func() { <-m.committing }()

	limited, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(m.life, cancel)()
	ends, err := m.commit(limited, transaction)
	if err == nil {
		return ends, nil
	}

	// An open transaction holds up every reader of its partitions, this worker included.
	settleErr := m.producer.settle(limited)
	if limited.Err() != nil {
		parting, cancel := context.WithTimeout(context.WithoutCancel(ctx), partingTimeout)
		defer cancel()
		_ = m.producer.settle(parting)
	} else if settleErr != nil && errors.Is(err, broker.ErrInDoubt) {
		return nil, settleErr
	}
	if _, over := m.standingFor(transaction.Leases); over != nil && ctx.Err() == nil && isAny(err, context.Canceled, errClosed) {
		return nil, over // It was Close that cut the commit short.
	}
	return nil, err
}

func (m *member) commit(ctx context.Context, transaction *broker.Transaction) (ends map[broker.Partition]int64, err error) {
	p := patience{client: m.client}
	defer func() { p.finish(err == nil) }()
	var started time.Time
	for {
		news := m.nextNews()
		started = time.Now()
		if ends, err = m.prepare(ctx, transaction); err == nil {
			break
		}
		m.producer.fitTimeout(time.Since(started))
		if !isStaleStanding(err) && !isStaleProducer(err) && !isTransient(err) {
			return nil, err
		}
		// Nothing can have committed, as no one has asked for that.
		m.client.logger.Debug("aborting a Kafka transaction to write it again", "error", err.Error())
		if err := m.producer.settle(ctx); err != nil {
			return nil, err
		}
		if isStaleStanding(err) {
			m.awaitNews(ctx, news)
			continue
		}
		if isStaleProducer(err) {
			err = fmt.Errorf("a transaction outlasted kafka.transaction_timeout, or another worker has the same transactional ID: %w", err)
			if p.since.IsZero() { // If it goes on, it is logged as an outage.
				m.client.logger.Warn("Kafka refused a transaction; writing it again", "error", err.Error())
			}
		}
		if err := p.wait(ctx, err); err != nil {
			return nil, err
		}
	}
	err = m.producer.commit()
	if m.producer.fitTimeout(time.Since(started)); err != nil {
		return nil, fmt.Errorf("%w: %v", broker.ErrInDoubt, err)
	}
	return ends, nil
}

// prepare does all of a transaction but its end.
func (m *member) prepare(ctx context.Context, transaction *broker.Transaction) (map[broker.Partition]int64, error) {
	current := func() (standing, error) { return m.standingFor(transaction.Leases) }
	if _, err := current(); err != nil {
		return nil, err
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if err := m.producer.settle(ctx); err != nil {
		return nil, err
	}
	m.producer.begin()
	ends, err := m.client.pack(ctx, transaction.Records, m.producer.writeRound)
	if err != nil {
		return nil, err
	}
	return ends, m.producer.commitOffsets(ctx, transaction.OffsetsAt(ends), current)
}

// isStaleStanding says whether the group has moved on. The leases may have survived that.
func isStaleStanding(err error) bool {
	return isAny(err, kerr.IllegalGeneration, kerr.RebalanceInProgress, kerr.UnknownMemberID, kerr.FencedInstanceID)
}

// awaitNews has the member find out where it stands, and waits a while for the answer.
func (m *member) awaitNews(ctx context.Context, news <-chan struct{}) {
	m.nudge()
	timer := time.NewTimer(m.heartbeatInterval())
	defer timer.Stop()
	select {
	case <-news:
	case <-timer.C:
	case <-ctx.Done():
	}
}
