package memlog

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/weirstream/weir/internal/broker"
)

type transactionState int

const (
	isOpen transactionState = iota
	isCommitted
	isAborted
)

type transaction struct {
	writer     *Member
	state      transactionState
	partitions []*partition
}

// A Phase is how far a commit has come.
type Phase int

// The phases.
const (
	Begun Phase = iota
	// Written transactions have their records in the log.
	Written
	// Fenced ones have had their leases checked, and can commit whatever becomes of those.
	Fenced
	Committed
)

// Commit implements [broker.Member].
func (m *Member) Commit(_ context.Context, given *broker.Transaction) (map[broker.Partition]int64, error) {
	l, t, ends := m.log, &transaction{writer: m}, map[broker.Partition]int64{}
	steps := [...]func() error{
		Begun: func() error {
			l.end(l.open[m.TransactionID], isAborted)
			return nil
		},
		Written: func() error {
			l.open[m.TransactionID] = t
			for r := range given.Records {
				p, err := l.add(r, t)
				if err != nil {
					return err
				}
				if ends[broker.Partition{Topic: r.Topic, Index: r.Partition}] = p.end; !slices.Contains(t.partitions, p) {
					t.partitions = append(t.partitions, p)
				}
			}
			return nil
		},
		Fenced: func() error {
			if slices.ContainsFunc(given.Leases, func(lease broker.Lease) bool { return !m.holds(lease) }) {
				return fmt.Errorf("a lease is over, so %w", broker.ErrInDoubt)
			}
			return nil
		},
		Committed: func() error {
			if t.state != isOpen {
				return fmt.Errorf("it timed out, so %w", broker.ErrInDoubt)
			}
			maps.Copy(m.group.offsets, given.OffsetsAt(ends))
			l.end(t, isCommitted)
			return nil
		},
	}
	for phase, step := range steps {
		l.mu.Lock()
		err := step()
		if err != nil {
			l.end(t, isAborted)
		}
		if l.mu.Unlock(); err == nil && m.OnCommit != nil {
			err = m.OnCommit(Phase(phase), given)
		}
		if err != nil {
			return nil, err
		}
	}
	return ends, nil
}

// TimeOut aborts the member's open transaction, if it has one.
func (m *Member) TimeOut() {
	m.log.mu.Lock()
	defer m.log.mu.Unlock()
	if t := m.log.open[m.TransactionID]; t != nil && t.writer == m {
		m.log.end(t, isAborted)
	}
}

// end writes a transaction's markers, each of which takes an offset.
func (l *Log) end(t *transaction, state transactionState) {
	if t == nil || t.state != isOpen {
		return
	}
	t.state = state
	delete(l.open, t.writer.TransactionID)
	for _, p := range t.partitions {
		p.end++
		p.announce()
	}
}
