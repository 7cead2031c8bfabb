package broker

import "context"

// An Admin is a client with what the commands need, and workers do not.
type Admin interface {
	Client
	// DeleteGroup fails if the group has members. Neither it nor DeleteTopic minds if there is none.
	DeleteGroup(ctx context.Context, group string) error
	DeleteTopic(ctx context.Context, topic string) error
	// AppendAll is Append for one or more records, of which any may be written twice.
	AppendAll(ctx context.Context, records []*Record) error
}
