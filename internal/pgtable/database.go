package pgtable

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/weirstream/weir"
)

// A database holds the connections for one URL. It has none until it is used.
type database struct {
	address
	// overruns counts the calls in a row that ran out of time. Each doubles the next one's, so that
	// work which only needs longer is not cut short for ever.
	overruns atomic.Int32

	mu   sync.Mutex
	open *pgxpool.Pool
}

func (d *database) connections() (pool *pgxpool.Pool, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.open == nil {
		d.open, err = pgxpool.NewWithConfig(context.Background(), d.pool)
	}
	return d.open, err
}

// Close closes the connections.
func (d *database) Close() error {
	d.mu.Lock()
	pool := d.open
	d.open = nil
	d.mu.Unlock()
	if pool == nil {
		return nil
	}
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		pool.Close()
	}()
	select {
	case <-closed:
	case <-time.After(2 * time.Second): // pgx gives a silent server 15 s more, which a stop cannot spare
	}
	return nil
}

// use lends a connection for a limited time. It marks the errors that may pass as retryable.
func (d *database) use(ctx context.Context, work func(context.Context, *pgx.Conn) error) error {
	pool, err := d.connections()
	if err != nil {
		return err
	}
	const mostDoublings = 5
	limit := d.timeout << min(d.overruns.Load(), mostDoublings)
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	err = pool.AcquireFunc(limited, func(conn *pgxpool.Conn) error { return work(limited, conn.Conn()) })
	switch {
	case err == nil:
		d.overruns.Store(0)
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case limited.Err() != nil:
		d.overruns.Add(1)
		err = fmt.Errorf("no answer within %v: the server is slow or out of reach, or another session holds a lock", limit)
	case d.assumesTLS && failsTLS(err):
		return fmt.Errorf("%w; a server on another machine must prove its name: give its authority in sslrootcert, "+
			"or on a network that you trust add sslmode=require or sslmode=disable to the URL", err)
	case !mayPass(err):
		return err
	}
	if !hasCode(err, rolledBack) {
		pool.Reset() // after a restart or a failover each of the idle connections would cost a retry
	}
	return weir.Retryable(err)
}

func mayPass(err error) bool {
	if _, isRefusal := errors.AsType[*pgconn.PgError](err); isRefusal {
		return hasCode(err, passingCodes...)
	}
	return !isUntrusted(err)
}

// notAllowed is the code of a missing privilege.
const notAllowed = "42501"

// rolledBack is the class of deadlocks and of failures to serialize.
const rolledBack = "40"

// passingCodes are SQLSTATEs and their classes.
var passingCodes = []string{
	"08",    // the connection
	"25006", // read-only, as in a failover
	"25P04", // transaction_timeout
	"53",    // no disk, memory or connection to spare
	"55P03", // lock_timeout
	"57",    // a shutdown, a start or statement_timeout
	"58",    // I/O
	rolledBack,
}

// A statement is SQL with its parameters, which are text unless it has their types.
type statement struct {
	sql    string
	params [][]byte
	types  []uint32
}

// settings come before each statement. A commit that a crash or a failover could take back would leave a gap, and
// compiling a statement costs more than a batch of look-ups.
const settings = `SELECT set_config('jit', 'off', true),
	CASE WHEN current_setting('synchronous_commit') IN ('off', 'local') THEN set_config('synchronous_commit', 'on', true) END`

var binaryFormat = []int16{pgx.BinaryFormatCode}

// run runs a statement as a transaction, in one round trip. It gives each row to a function, in binary.
func (d *database) run(ctx context.Context, s statement, onRow func([][]byte)) error {
	var batch pgconn.Batch
	batch.ExecParams(settings, nil, nil, nil, nil)
	formats := make([]int16, len(s.params))
	for i, oid := range s.types {
		if oid != 0 {
			formats[i] = pgx.BinaryFormatCode
		}
	}
	batch.ExecParams(s.sql, s.params, s.types, formats, binaryFormat)
	return d.use(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		results := conn.PgConn().ExecBatch(ctx, &batch)
		for i := 0; results.NextResult(); i++ {
			rows := results.ResultReader()
			for rows.NextRow() {
				if i > 0 && onRow != nil {
					onRow(rows.Values())
				}
			}
			_, _ = rows.Close() // the batch keeps the error
		}
		return results.Close()
	})
}

// at says where an error happened.
func (d *database) at(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%v: %w", d.address, err)
}

// hasCode reports whether the server has refused with one of some SQLSTATEs or classes.
func hasCode(err error, codes ...string) bool {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && slices.ContainsFunc(codes, func(code string) bool { return strings.HasPrefix(refusal.Code, code) })
}
