package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// protocolType makes Kafka's tools show the group's assignments and lag.
	protocolType = "consumer"
	protocolName = "weir"
)

// rebalanceTimeout is how long a member has to release what was revoked, once others are waiting.
func (m *member) rebalanceTimeout() time.Duration { return 6 * m.client.settings.SessionTimeout }

// heartbeatInterval is short because a heartbeat is also how a member hears of a rebalance.
func (m *member) heartbeatInterval() time.Duration { return m.client.settings.SessionTimeout / 20 }

// run keeps the member in its group, by the classic protocol, until it is closed or refused for good.
func (m *member) run() {
	defer close(m.stopped)
	for {
		err := m.client.retry(m.life, m.rebalance)
		if err == nil {
			err = m.heartbeat()
		}
		switch {
		case m.life.Err() != nil:
			return
		case err == nil, errors.Is(err, kerr.RebalanceInProgress):
		case errors.Is(err, kerr.IllegalGeneration):
			m.client.logger.Warn("the worker missed a rebalance of its Kafka group; joining again", "group", m.membership.Group)
			m.fallOut(m.current().memberID)
		case errors.Is(err, kerr.UnknownMemberID):
			m.client.logger.Warn("the worker was dropped from its Kafka group, as happens after a silence of kafka.session_timeout; joining again", "group", m.membership.Group)
			m.fallOut("")
		default:
			m.update(func() { m.leases, m.err = nil, err })
			m.leave(m.life)
			return
		}
	}
}

// rebalance joins a generation and takes up its assignment.
func (m *member) rebalance() error {
	last, claimed := m.claim()
	joined, err := m.join(last, claimed)
	if errors.Is(err, kerr.MemberIDRequired) {
		m.fallOut(joined.MemberID)
		last, claimed = m.claim()
		joined, err = m.join(last, claimed)
	}
	if err != nil {
		return m.explain(err)
	}
	m.enter(standing{joined.MemberID, joined.Generation})

	request := kmsg.NewPtrSyncGroupRequest()
	request.Group, request.InstanceID = m.membership.Group, m.client.instanceID()
	request.MemberID, request.Generation = joined.MemberID, joined.Generation
	request.ProtocolType, request.Protocol = kmsg.StringPtr(protocolType), kmsg.StringPtr(protocolName)
	if joined.LeaderID == joined.MemberID && !joined.SkipAssignment {
		if request.GroupAssignment, err = m.lead(joined); err != nil {
			return err
		}
	}
	synced, err := askAndWait[*kmsg.SyncGroupResponse](m, request)
	if err == nil {
		err = kerr.ErrorForCode(synced.ErrorCode)
	}
	if err != nil {
		return m.explain(err)
	}
	assigned, err := decodeAssignment(synced.MemberAssignment, m.membership.Topic)
	if err != nil {
		return m.explain(err)
	}
	if last.memberID == "" && m.client.instanceID() != nil {
		// A static member may be handed its predecessor's assignment with no rebalance. No leader has
		// then read its note, and what was being revoked from the predecessor would never be given out.
		m.update(func() { m.inherited, m.owesRebalance = assigned, true })
		return nil
	}
	m.accept(assigned, claimed)
	return nil
}

func (m *member) join(last standing, claimed []int) (*kmsg.JoinGroupResponse, error) {
	var note []byte
	if m.membership.Note != nil {
		note = m.membership.Note()
	}
	request := kmsg.NewPtrJoinGroupRequest()
	request.Group, request.MemberID, request.InstanceID = m.membership.Group, last.memberID, m.client.instanceID()
	request.SessionTimeoutMillis, request.RebalanceTimeoutMillis = millis(m.client.settings.SessionTimeout), millis(m.rebalanceTimeout())
	request.ProtocolType = protocolType
	claim := encodeClaim(m.membership.Topic, last.generation, claimed, note, m.membership.Sources...)
	request.Protocols = []kmsg.JoinGroupRequestProtocol{{Name: protocolName, Metadata: claim}}

	response, err := askAndWait[*kmsg.JoinGroupResponse](m, request)
	if err != nil {
		return nil, err
	}
	return response, kerr.ErrorForCode(response.ErrorCode)
}

// askAndWait sends a request whose answer waits for other members, and heartbeats meanwhile. That
// wait is long, and a dead connection would look no different. Some brokers also let the session of
// a waiting member run out.
func askAndWait[Response kmsg.Response](m *member, request kmsg.Request) (Response, error) {
	var watcher sync.WaitGroup
	defer watcher.Wait()
	ctx, cancel := context.WithCancelCause(m.life)
	defer cancel(nil)
	if m.current().generation != noGeneration {
		watcher.Go(func() { cancel(m.watchForEviction(ctx)) })
	}
	response, err := ask[Response](ctx, m.conn, request)
	if err != nil {
		err = cmp.Or(context.Cause(ctx), err)
	}
	return response, err
}

func (m *member) watchForEviction(ctx context.Context) error {
	for sleep(ctx, m.heartbeatInterval()); ctx.Err() == nil; sleep(ctx, m.heartbeatInterval()) {
		if err := m.beat(ctx); errors.Is(err, kerr.UnknownMemberID) {
			return err
		}
	}
	return nil
}

func (m *member) beat(ctx context.Context) error {
	as := m.current()
	request := kmsg.NewPtrHeartbeatRequest()
	request.Group, request.InstanceID = m.membership.Group, m.client.instanceID()
	request.MemberID, request.Generation = as.memberID, as.generation
	response, err := ask[*kmsg.HeartbeatResponse](ctx, m.conn, request)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(response.ErrorCode)
}

func (m *member) lead(joined *kmsg.JoinGroupResponse) ([]kmsg.SyncGroupRequestGroupAssignment, error) {
	found, err := m.client.layoutOf(m.life, m.membership.Topic, usualAge)
	if err != nil {
		return nil, err
	}
	assignments, err := assign(m.membership, joined.Members, joined.Generation, len(found.leaders))
	return assignments, m.explain(err)
}

// heartbeat returns nil when it is time to rebalance. While a lease is revoked it is not, and the
// rebalance waits.
func (m *member) heartbeat() error {
	ticker := time.NewTicker(m.heartbeatInterval())
	defer ticker.Stop()
	for isAsked := false; !m.mayRebalance(isAsked); {
		select {
		case <-m.life.Done():
			return m.life.Err()
		case <-ticker.C:
		case <-m.nudged:
			if m.mayRebalance(isAsked) {
				return nil
			}
		}
		err := m.client.retry(m.life, func() error {
			err := m.beat(m.life)
			if errors.Is(err, kerr.RebalanceInProgress) {
				isAsked, err = true, nil
			}
			return m.explain(err)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// leave spares the others the wait for the session to time out, unless the membership is static.
func (m *member) leave(ctx context.Context) {
	memberID := m.current().memberID
	if memberID == "" || m.client.instanceID() != nil {
		return
	}
	_ = m.client.retry(ctx, func() error {
		request := kmsg.NewPtrLeaveGroupRequest()
		request.Group, request.MemberID = m.membership.Group, memberID
		request.Members = []kmsg.LeaveGroupRequestMember{{MemberID: memberID}}
		response, err := ask[*kmsg.LeaveGroupResponse](ctx, m.conn, request)
		if err == nil {
			err = kerr.ErrorForCode(response.ErrorCode)
		}
		return m.explain(err)
	})
}

func (m *member) explain(err error) error {
	group, settings := m.membership.Group, m.client.settings
	switch {
	case errors.Is(err, kerr.FencedInstanceID):
		return fmt.Errorf("another worker has joined group %q with the kafka.instance_id %q: give each worker its own", group, settings.InstanceID)
	case errors.Is(err, kerr.InvalidSessionTimeout):
		return fmt.Errorf("the brokers do not allow a kafka.session_timeout of %s: keep it between their group.min.session.timeout.ms and group.max.session.timeout.ms", settings.SessionTimeout)
	case errors.Is(err, kerr.InconsistentGroupProtocol):
		return fmt.Errorf("group %q has members that are not Weir workers: stop them, or give the pipeline another ID", group)
	}
	return explain(err, fmt.Sprintf("taking part in group %q", group), onGroup("Read", group))
}
