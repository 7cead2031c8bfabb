package kafka

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

var errClosed = errors.New("the Kafka client is closed")

// A transient error may pass by itself, though it is not an error code that says so.
// A request that fails with one may or may not have taken effect.
type transient struct{ error }

func (t transient) Unwrap() error { return t.error }

func isTransient(err error) bool {
	if _, ok := errors.AsType[transient](err); ok {
		return true
	}
	return isBusy(err)
}

// isBusy says whether a broker has answered, to the effect that it should be asked again.
func isBusy(err error) bool {
	if _, ok := errors.AsType[transient](err); ok {
		return false
	}
	code, ok := errors.AsType[*kerr.Error](err)
	if !ok || code == kerr.CorruptMessage {
		return false
	}
	return code.Retriable || code == kerr.ConcurrentTransactions || code == kerr.UnknownServerError || code == kerr.RebootstrapRequired
}

// isUnsent says whether a request failed for want of a connection.
func isUnsent(err error) bool {
	failed, ok := errors.AsType[*net.OpError](err)
	return ok && failed.Op == "dial"
}

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}

// ask sends a request once. The caller looks at the error codes in the response.
func ask[Response kmsg.Response](ctx context.Context, to kmsg.Requestor, request kmsg.Request) (Response, error) {
	response, err := to.Request(ctx, request)
	if err == nil {
		return response.(Response), nil
	}
	var none Response
	if ctx.Err() != nil {
		return none, ctx.Err()
	}
	if errors.Is(err, kgo.ErrClientClosed) {
		return none, errClosed
	}
	// These settings have worked before, so a password or a certificate may be about to be renewed.
	if mismatch := mismatchIn(err); mismatch != "" {
		return none, transient{errors.New("a broker " + mismatch)}
	}
	if _, ok := errors.AsType[*kerr.Error](err); ok {
		return none, err
	}
	if _, ok := errors.AsType[*kgo.ErrFirstReadEOF](err); ok { // Its text blames the settings.
		return none, transient{errors.New("a broker closed a new connection")}
	}
	return none, transient{err}
}

// askNode is ask for one broker.
func askNode[Response kmsg.Response](ctx context.Context, conn *link, node int32, request kmsg.Request) (Response, error) {
	response, err := ask[Response](ctx, conn.Broker(int(node)), request)
	if isTransient(err) {
		conn.relearn(ctx)
		err = fmt.Errorf("broker %d: %w", node, err)
	}
	return response, err
}

func brokersRequest() *kmsg.MetadataRequest {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{} // Nil would mean every topic.
	return request
}

// codeError returns the error for a code, in the broker's own words if it gave any.
func codeError(code int16, message *string) error {
	err := kerr.ErrorForCode(code)
	if err == nil || message == nil || *message == "" {
		return err
	}
	return reworded{kerr.TypedErrorForCode(code).Message + ": " + *message, err}
}

// A reworded error replaces the text of its cause.
type reworded struct {
	text  string
	cause error
}

func (r reworded) Error() string { return r.text }
func (r reworded) Unwrap() error { return r.cause }

// A permission is one that a request needs, with the code that says that it is lacking.
type permission struct {
	denial              error
	operation, resource string
	name                string
}

func onTopic(operation, topic string) permission {
	return permission{kerr.TopicAuthorizationFailed, operation, "topic", topic}
}

func onGroup(operation, group string) permission {
	return permission{kerr.GroupAuthorizationFailed, operation, "group", group}
}

func onTransactionID(id string) permission {
	return permission{kerr.TransactionalIDAuthorizationFailed, "Write", "transactional ID", id}
}

// explain says what was being done when err happened, or which permission is lacking.
func explain(err error, doing string, needs ...permission) error {
	if err == nil {
		return nil
	}
	for _, need := range needs {
		if errors.Is(err, need.denial) {
			return reworded{fmt.Sprintf("Kafka denied %s on %s %q: grant that to the worker's user", need.operation, need.resource, need.name), err}
		}
	}
	if errors.Is(err, kerr.ClusterAuthorizationFailed) {
		return reworded{"Kafka denied a permission on the cluster while " + doing + ": the brokers' authorizer log names it", err}
	}
	return fmt.Errorf("%s: %w", doing, err)
}

func millis(d time.Duration) int32 { return int32(d.Milliseconds()) }
