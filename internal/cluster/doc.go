// Package cluster is the Kafka runtime: it makes a process one of a pipeline's workers.
//
// The tasks are dealt out in shares, each of which has one task of every stage. A worker holds a
// share by a lease from the consumer group, restores its state from the changelog, runs it on the
// engine of package local, and commits each epoch of all its shares in one transaction.
package cluster
