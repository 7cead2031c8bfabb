package postgres

import (
	"bufio"
	"context"
	"os"
	"time"

	"github.com/jackc/pgx/v5"
)

const batchRows = 10_000

// A loop writes one batch.
type loop func(ctx context.Context, conn *pgx.Conn, keys []string) error

func (l loop) run(ctx context.Context, conn *pgx.Conn, path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	var keys []string
	lines := bufio.NewScanner(f)
	for lines.Scan() {
		if keys = append(keys, lines.Text()); len(keys) == batchRows {
			if err := l(ctx, conn, keys); err != nil {
				return err
			}
			keys = keys[:0]
		}
	}
	if err := lines.Err(); err != nil {
		return err
	}
	return l(ctx, conn, keys)
}

func copyLoop(ctx context.Context, conn *pgx.Conn, keys []string) error {
	_, err := conn.CopyFrom(ctx, pgx.Identifier{"t"}, []string{"key", "n", "seen"},
		pgx.CopyFromSlice(len(keys), func(i int) ([]any, error) { return []any{keys[i], int64(1), seen}, nil }))
	return err
}

func upsertLoop(ctx context.Context, conn *pgx.Conn, keys []string) error {
	return upsert(ctx, conn, keys, nil)
}

func stateLoop(ctx context.Context, conn *pgx.Conn, keys []string) error {
	before := make(map[string]int64, len(keys))
	var r row
	rows, _ := conn.Query(ctx, "SELECT key, n, seen FROM t WHERE key = ANY ($1)", keys) // the rows keep the error
	_, err := pgx.ForEachRow(rows, []any{&r.Key, &r.N, &r.Seen}, func() error {
		before[r.Key] = r.N
		return nil
	})
	if err != nil {
		return err
	}
	return upsert(ctx, conn, keys, before)
}

func upsert(ctx context.Context, conn *pgx.Conn, keys []string, before map[string]int64) error {
	counts, times := make([]int64, len(keys)), make([]time.Time, len(keys))
	for i, key := range keys {
		counts[i], times[i] = before[key]+1, seen
	}
	_, err := conn.Exec(ctx, `INSERT INTO t SELECT unnest($1::text[]), unnest($2::bigint[]), unnest($3::timestamptz[])
		ON CONFLICT (key) DO UPDATE SET n = excluded.n, seen = excluded.seen`, keys, counts, times)
	return err
}
