package pgtable_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/internal/pgtable"
	"github.com/weirstream/weir/internal/postgrestest"
	"github.com/weirstream/weir/internal/task"
)

type count struct {
	Word string
	N    int64
}

const (
	keyedCounts   = "CREATE TABLE counts (word text PRIMARY KEY, n bigint NOT NULL);"
	unkeyedCounts = "CREATE TABLE counts (word text, n bigint NOT NULL);"
	allCounts     = "SELECT word, n FROM counts ORDER BY word, n"
)

var owner = connect.Owner{Pipeline: "it's", Incarnation: 1<<63 + 1, Sink: "counts"}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantError wants one that no retry would mend.
func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) || task.IsRetryable(err) {
			t.Fatalf("got the error %v, want a lasting one with %q", err, part)
		}
	}
}

func wantRows(t *testing.T, db *postgrestest.Schema, query string, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, db.Rows(query), cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", query, diff)
	}
}

func sinkOf(t *testing.T, url string, row reflect.Type) *pgtable.Sink {
	t.Helper()
	s, err := pgtable.NewSink(url, row)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func newSink[T any](t *testing.T, url string) *pgtable.Sink {
	t.Helper()
	return sinkOf(t, url, reflect.TypeFor[T]())
}

func tableOf(t *testing.T, url string, key, row reflect.Type) *pgtable.Table {
	t.Helper()
	table, err := pgtable.NewTable(url, key, row)
	must(t, err)
	t.Cleanup(func() { must(t, table.Close()) })
	return table
}

func newTable[K, V any](t *testing.T, url string) *pgtable.Table {
	t.Helper()
	return tableOf(t, url, reflect.TypeFor[K](), reflect.TypeFor[V]())
}

func open(t *testing.T, s connect.Shared, position []byte) connect.Writer {
	t.Helper()
	w, err := s.OpenFor(t.Context(), owner, position)
	must(t, err)
	return w
}

func frame(s *pgtable.Sink, payload []byte, pointer any, isTombstone bool) ([]byte, error) {
	value, err := s.Encode(nil, pointer)
	if err != nil {
		return nil, err
	}
	return s.Frame(payload, &connect.Record{Value: value, Tombstone: isTombstone})
}

// epoch frames counts, of which a negative one is a tombstone.
func epoch(t *testing.T, s *pgtable.Sink, counts ...count) [][]byte {
	t.Helper()
	var payload []byte
	for _, c := range counts {
		var err error
		payload, err = frame(s, payload, &c, c.N < 0)
		must(t, err)
	}
	return [][]byte{payload}
}

func publish(t *testing.T, w connect.Writer, payloads ...[]byte) {
	t.Helper()
	must(t, w.Publish(t.Context(), payloads))
}
