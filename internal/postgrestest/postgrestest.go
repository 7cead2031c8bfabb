// Package postgrestest gives tests a schema of their own on a real PostgreSQL server.
package postgrestest

import (
	"bytes"
	"context"
	"crypto/rand"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/weirstream/weir/internal/scripts"
)

// Variable holds the URL of a superuser on the server that the tests share.
const Variable = "WEIR_TEST_POSTGRES"

// A Schema is one test's. Names with no schema are in it.
type Schema struct {
	Name string
	Pool *pgxpool.Pool
	t    testing.TB
	url  url.URL
}

func sharedURL(t testing.TB) string {
	t.Helper()
	if os.Getenv(Variable) == "" {
		t.Skipf("it needs PostgreSQL: export %s=$(scripts/postgres start /tmp/postgres)", Variable)
	}
	return os.Getenv(Variable)
}

// New makes a schema on the shared server and runs some SQL in it, or skips the test if there is no server.
func New(t testing.TB, sql string) *Schema {
	t.Helper()
	s := open(t, sharedURL(t), sql)
	t.Cleanup(func() { s.Exec("DROP SCHEMA " + s.Name + " CASCADE") })
	return s
}

func open(t testing.TB, server, sql string) *Schema {
	t.Helper()
	parsed, err := url.Parse(server)
	if err != nil {
		t.Fatalf("%s is not a URL", Variable)
	}
	s := &Schema{Name: "test_" + strings.ToLower(rand.Text()), t: t}
	s.url = withParameters(*parsed, "search_path="+s.Name, "timezone=UTC")
	if s.Pool, err = pgxpool.New(context.Background(), s.url.String()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Pool.Close)
	s.Exec("CREATE SCHEMA " + s.Name + ";" + sql)
	return s
}

func withParameters(u url.URL, parameters ...string) url.URL {
	u.RawQuery = strings.TrimPrefix(u.RawQuery+"&"+strings.Join(parameters, "&"), "&")
	return u
}

// URL returns the binding of a table, with more parameters that are each NAME=VALUE.
func (s *Schema) URL(table string, parameters ...string) string {
	u := withParameters(s.url, append([]string{"table=" + strings.ReplaceAll(url.QueryEscape(table), "+", "%20")}, parameters...)...)
	return u.String()
}

// Exec runs any number of statements.
func (s *Schema) Exec(sql string) {
	s.t.Helper()
	if _, err := s.Pool.Exec(context.Background(), sql); err != nil {
		s.t.Fatalf("%s: %v", sql, err)
	}
}

// Rows returns a query's rows, each as the server's text of its values with a | between them.
func (s *Schema) Rows(query string) []string {
	s.t.Helper()
	rows, _ := s.Pool.Query(context.Background(), query, pgx.QueryExecModeExec) // the rows keep the error
	texts, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (string, error) {
		return string(bytes.Join(row.RawValues(), []byte("|"))), nil
	})
	if err != nil {
		s.t.Fatalf("%s: %v", query, err)
	}
	return texts
}

// A Server is one that a single test has to itself, and so may stop.
type Server struct {
	*Schema
	dir string
}

// Private is [New] on a server that it starts with scripts/postgres.
func Private(t testing.TB, sql string) *Server {
	t.Helper()
	sharedURL(t)
	dir, err := os.MkdirTemp("", "weir-postgres-") // the server's user could not reach the test's own folder
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	server := scripts.Run(t, "postgres", "start", dir)
	t.Cleanup(func() { scripts.Run(t, "postgres", "kill", dir) })
	return &Server{open(t, server, sql), dir}
}

// Stop shuts the server down cleanly.
func (s *Server) Stop() { s.t.Helper(); scripts.Run(s.t, "postgres", "stop", s.dir) }

// Kill ends the server as a crash would.
func (s *Server) Kill() { s.t.Helper(); scripts.Run(s.t, "postgres", "kill", s.dir) }

// Start brings the server back with its data and its address, and waits until it takes requests.
func (s *Server) Start() {
	s.t.Helper()
	scripts.Run(s.t, "postgres", "start", s.dir)
	s.Pool.Reset()
}
