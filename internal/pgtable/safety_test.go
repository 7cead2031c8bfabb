package pgtable_test

import (
	"net/url"
	"strings"
	"testing"

	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/internal/pgtable"
	"github.com/weirstream/weir/internal/postgrestest"
	"github.com/weirstream/weir/internal/task"
)

const partedCounts = `CREATE TABLE parted (word text PRIMARY KEY, n bigint) PARTITION BY RANGE (word);
	CREATE TABLE low PARTITION OF parted FOR VALUES FROM (MINVALUE) TO ('m');
	CREATE TABLE high PARTITION OF parted FOR VALUES FROM ('m') TO (MAXVALUE);`

func TestTableThatACrashWouldEmptyIsOnlyRead(t *testing.T) {
	db := postgrestest.New(t, keyedCounts+partedCounts+"ALTER TABLE counts SET UNLOGGED; ALTER TABLE low SET UNLOGGED; CREATE VIEW shown AS TABLE counts")
	for _, name := range []string{"counts", "parted", "shown"} {
		wantError(t, newSink[count](t, db.URL(name)).Check(t.Context()), "SET LOGGED")
	}
	wantError(t, newTable[string, total](t, db.URL("counts")).Check(t.Context()), "SET LOGGED")
	must(t, newSink[count](t, db.URL("high")).Check(t.Context()))
	lookUp, err := pgtable.OpenLookup[string, total](t.Context(), db.URL("counts"))
	must(t, err)
	must(t, lookUp.Close())
}

func TestPolicyThatCouldHideARowIsRefused(t *testing.T) {
	db := postgrestest.New(t, keyedCounts+"ALTER TABLE counts ENABLE ROW LEVEL SECURITY; GRANT ALL ON counts TO pg_read_all_data")
	const role = "role=pg_read_all_data"
	wantError(t, newTable[string, total](t, db.URL("counts", role)).Check(t.Context()), "row-level security")
	wantError(t, newSink[count](t, db.URL("counts", role)).Check(t.Context()), "row-level security")
	must(t, newSink[count](t, db.URL("counts", role, "mode=append")).Check(t.Context()))
	must(t, newSink[count](t, db.URL("counts")).Check(t.Context()))
}

func TestStateIsNeverReadFromAReplica(t *testing.T) {
	db := postgrestest.New(t, keyedCounts)
	table := newTable[string, total](t, db.URL("counts", "default_transaction_read_only=on"))
	if _, err := load[string, total](t, table, "a"); !task.IsRetryable(err) {
		t.Errorf("got the error %v, want to wait for a primary", err)
	}
}

func TestServerOnAnotherMachineMustProveItsName(t *testing.T) {
	db := postgrestest.New(t, keyedCounts)
	t.Setenv("PGSSLMODE", "")
	check := func(parameters ...string) error {
		address, err := url.Parse(db.URL("counts", parameters...))
		must(t, err)
		address.Host = "db.test:" + address.Port()
		s := newSink[count](t, address.String())
		s.ResolveToLoopback()
		return s.Check(t.Context())
	}
	wantError(t, check(), "must prove its name", "sslmode=disable")
	must(t, check("sslmode=prefer"))
	t.Setenv("PGSSLMODE", "disable")
	must(t, check())
}

func TestStateHasItsTableToItselfHoweverThatIsSpelled(t *testing.T) {
	db := postgrestest.New(t, keyedCounts+partedCounts)
	for _, c := range []struct {
		first, second string
		isShared      bool
	}{
		{db.URL("counts"), db.URL(db.Name + ".counts"), true},
		{db.URL("counts"), strings.Replace(db.URL("counts"), "127.0.0.1", "localhost", 1), true},
		{db.URL("low"), db.URL("parted"), true},
		{db.URL("low"), db.URL("high"), false},
		{db.URL("counts"), postgrestest.New(t, keyedCounts).URL("counts"), false},
	} {
		var claims pgtable.Claims
		first, second := newSink[count](t, c.first), newTable[string, total](t, c.second)
		first.Among(&claims, "the first")
		second.Among(&claims, "the second")
		open(t, first, nil)
		if _, err := second.OpenFor(t.Context(), owner, nil); c.isShared {
			wantError(t, err, "also written by the first")
		} else {
			must(t, err)
		}
	}
}

func TestNewStateDoesNotAddToTheRowsOfAnEarlierOne(t *testing.T) {
	db := postgrestest.New(t, keyedCounts+"INSERT INTO counts VALUES ('seed', 1)")
	started(t, db.URL("counts", "mode=append"))
	openAs := func(s connect.Shared, incarnation uint64, share int) error {
		_, err := s.OpenFor(t.Context(), connect.Owner{Pipeline: owner.Pipeline, Incarnation: incarnation, Sink: "counts", Share: share}, nil)
		return err
	}
	appending, state := newSink[count](t, db.URL("counts", "mode=append")), newTable[string, total](t, db.URL("counts"))
	wantError(t, openAs(appending, 2, 0), "would count twice")
	wantError(t, openAs(state, 2, 0), "would count twice")
	must(t, openAs(newSink[count](t, db.URL("counts")), 3, 0))
	must(t, openAs(newTable[string, total](t, db.URL("counts", "rerun=add")), 4, 0))

	db.Exec("TRUNCATE counts")
	must(t, openAs(state, 5, 0))
	db.Exec("INSERT INTO counts VALUES ('from share 0', 1)")
	must(t, openAs(state, 5, 1))
}
