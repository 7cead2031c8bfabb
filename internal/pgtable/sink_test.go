package pgtable_test

import (
	"crypto/rand"
	"errors"
	"net"
	"reflect"
	"strings"
	"testing"

	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/internal/pgtable"
	"github.com/weirstream/weir/internal/postgrestest"
	"github.com/weirstream/weir/internal/task"
)

func TestUpsertKeepsTheLastRecordOfEachKey(t *testing.T) {
	db := postgrestest.New(t, keyedCounts+"ALTER TABLE counts ADD UNIQUE (n), ADD note text; INSERT INTO counts VALUES ('kept', 9, 'mine')")
	s, w, _ := started(t, db.URL("counts"))
	publish(t, w, epoch(t, s,
		count{"b", 5}, count{"b", 1}, count{"a", -1}, // b takes the unique value of a
		count{"c", 3}, count{"c", -1}, count{"d", -1}, count{"d", 4}, count{"kept", 8})...)
	wantRows(t, db, "SELECT * FROM counts ORDER BY word", "b|1|", "d|4|", "kept|8|mine")
}

func TestTombstoneNeedsOnlyItsKeyToFit(t *testing.T) {
	type row struct {
		ID   int
		Mood string
	}
	db := postgrestest.New(t, "CREATE TYPE mood AS ENUM ('glad'); CREATE TABLE moods (id int PRIMARY KEY, mood mood); INSERT INTO moods VALUES (1, 'glad')")
	s := newSink[row](t, db.URL("moods"))
	w := open(t, s, nil)
	_, err := frame(s, nil, &row{ID: 1}, false)
	wantError(t, err, `column "mood"`, "labels")
	payload, err := frame(s, nil, &row{ID: 1}, true)
	must(t, err)
	publish(t, w, payload)
	wantRows(t, db, "TABLE moods")
}

func TestAppendIsChosenByTheURLOrByAKeyThatTheRowLacks(t *testing.T) {
	db := postgrestest.New(t, unkeyedCounts+"ALTER TABLE counts ADD id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY")
	s, w, _ := started(t, db.URL("counts"))
	publish(t, w, epoch(t, s, count{"z", 1}, count{"a", 1})...)
	wantRows(t, db, "SELECT word FROM counts ORDER BY id", "a", "z", "a")
	_, err := frame(s, nil, &count{}, true)
	wantError(t, err, "cannot delete")

	db = postgrestest.New(t, keyedCounts)
	s, w, _ = started(t, db.URL("counts", "mode=append"))
	payloads := epoch(t, s, count{"a", 2})
	wantError(t, w.Publish(t.Context(), payloads), "duplicate key")
	publish(t, open(t, newSink[count](t, db.URL("counts", "mode=upsert")), w.Position()), payloads...)
	wantRows(t, db, allCounts, "a|2")
}

func TestNamesAndValuesStayText(t *testing.T) {
	type Embedded struct{ HTTPStatus int }
	type row struct {
		Key string `db:"k\"; --" json:"no"`
		Embedded
		Order  string `json:"order,omitempty"`
		Secret string `json:"-"`
	}
	const name, value = `My "t"; $1`, `'); DROP TABLE x; -- \ {"a",NULL} $1`
	db := postgrestest.New(t, `CREATE TABLE "My ""t""; $1" ("k""; --" text PRIMARY KEY, http_status int, "order" text, secret text)`)
	s := newSink[row](t, db.URL(name))
	w := open(t, s, nil)
	payload, err := frame(s, nil, &row{value, Embedded{200}, value, "hush"}, false)
	must(t, err)
	publish(t, w, payload)
	wantRows(t, db, `TABLE "My ""t""; $1"`, value+"|200|"+value+"|")
}

func TestRowThatAnIndexMightRefuseIsTooLarge(t *testing.T) {
	db := postgrestest.New(t, unkeyedCounts+"CREATE INDEX by_word ON counts (n, word)")
	s, w, _ := started(t, db.URL("counts"))
	var word string
	for len(word) < 3000 {
		word += rand.Text()
	}
	if _, err := frame(s, nil, &count{Word: word}, false); !errors.Is(err, connect.ErrTooLarge) || !strings.Contains(err.Error(), "by_word") {
		t.Errorf("got the error %v", err)
	}
	publish(t, w, epoch(t, s, count{Word: word[:2584]})...)
}

func TestTableThatDoesNotFitIsNamedWithItsColumns(t *testing.T) {
	const loose = "CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false);"
	for _, c := range []struct {
		sql, mode string
		want      []string
	}{
		{`CREATE TABLE "Counts" ()`, "", []string{"table=counts", "no such table"}},
		{"CREATE TABLE counts (term text, n boolean)", "", []string{`no column "word" for count.Word`, `"term", "n"`, `column "n" is boolean and count.N is int64`}},
		{"CREATE TABLE counts (word text, n int, at date NOT NULL)", "", []string{`column "at" is NOT NULL`}},
		{"CREATE DOMAIN day AS date NOT NULL; CREATE TABLE counts (word text, n int, at day)", "", []string{`column "at" is NOT NULL`}},
		{"CREATE TABLE counts (word text, n int GENERATED ALWAYS AS (1) STORED)", "", []string{`column "n" is always generated`}},
		{"CREATE TABLE counts (word text, n numeric(5, -1))", "", []string{`column "n"`, "scale"}},
		{"CREATE TABLE counts (word text PRIMARY KEY DEFERRABLE, n int)", "", []string{`column "word" is in a deferrable`}},
		{loose + "CREATE TABLE counts (word text COLLATE caseless PRIMARY KEY, n int)", "", []string{`column "word"`, "deterministic"}},
		{unkeyedCounts, "upsert", []string{"needs a primary key"}},
		{"CREATE TABLE counts (id serial PRIMARY KEY, word text, n int)", "upsert", []string{`add a field for "id"`}},
		{"CREATE VIEW counts AS SELECT 'a' AS word, 1 AS n", "", []string{"it is a view"}},
	} {
		db := postgrestest.New(t, c.sql)
		wantError(t, newSink[count](t, db.URL("counts", "mode="+c.mode)).Check(t.Context()), c.want...)
		wantRows(t, db, "SELECT to_regclass('weir_positions')", "")
	}
}

func TestUserNeedsOnlyTheRightsThatAreListed(t *testing.T) {
	db := postgrestest.New(t, keyedCounts)
	role := db.Name
	db.Exec("CREATE ROLE " + role + "; GRANT USAGE ON SCHEMA " + db.Name + " TO " + role)
	t.Cleanup(func() { db.Exec("DROP OWNED BY " + role + "; DROP ROLE " + role) })
	url := db.URL("counts", "role="+role)
	wantError(t, newSink[count](t, url).Check(t.Context()), "permission denied for table counts")

	db.Exec("GRANT SELECT, INSERT, UPDATE ON counts TO " + role)
	wantError(t, newTable[string, total](t, url).Check(t.Context()), "permission denied for table counts")
	_, err := newSink[count](t, url).OpenFor(t.Context(), owner, nil)
	wantError(t, err, "have the schema's owner run this")
	_, create, _ := strings.Cut(err.Error(), "\n")
	db.Exec(create + "; GRANT SELECT, INSERT, UPDATE ON weir_positions TO " + role)
	started(t, url)
}

func TestNoErrorShowsAPassword(t *testing.T) {
	for url, want := range map[string]string{
		"postgres://ann:s3cret@db/shop":                         "must name a table",
		"postgres://ann:s3cret@db/shop?table=a.b.c":             "must name a table",
		"postgres://ann:s3cret@db/shop?table=t&mode=s3cret":     "append or upsert",
		"postgres://ann:s3cret@db/shop?table=t&timeout=0s":      "above zero",
		"postgres://ann:s3cret@db/shop?table=t&sslmode=maybe":   "sslmode",
		"postgres://ann:s3cret@db:port/shop?table=t":            "port",
		"postgres://db:port/shop?table=t&password=a&s3cret":     "port",
		"postgres://db/shop?table=t&password=a&s3cret":          "%26",
		"postgres://ann:%s3cret@db/shop?table=t":                "%25",
		"postgres://ann:a@s3cret@db/shop?table=t":               "%40",
		"postgres://ann:12/s3cret@db/shop?table=t":              "%2F",
		"postgres://ann:s3cret/shop?table=t":                    "port",
		"postgres:ann:s3cret@db/shop?table=t":                   "write the URL as",
		"host=db password=s3cret":                               "write the URL as",
		"postgres://ann:s3cret@db/shop?table=t&pool_max_conns=": "pool_max_conns",
	} {
		_, err := pgtable.NewSink(url, reflect.TypeFor[count]())
		if err == nil || strings.Contains(err.Error(), "s3cret") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got the error %v, want one with %q and no password", url, err, want)
		}
	}
}

func TestServerThatHangsUpIsWaitedFor(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer func() { _ = listener.Close() }()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = conn.Close()
		}
	}()
	err = newSink[count](t, "postgres://ann:s3cret@"+listener.Addr().String()+"/shop?table=t").Check(t.Context())
	if !task.IsRetryable(err) || strings.Contains(err.Error(), "s3cret") {
		t.Errorf("got the error %v, want a retryable one with no password", err)
	}
}

func TestWrongLoginIsNotWaitedFor(t *testing.T) {
	db := postgrestest.New(t, keyedCounts)
	err := newSink[count](t, db.URL("counts", "user=nobody", "password=s3cret")).Check(t.Context())
	if wantError(t, err, "nobody"); strings.Contains(err.Error(), "s3cret") {
		t.Errorf("the error has the password: %v", err)
	}
}
