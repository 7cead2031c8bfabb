package pgtable_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/weirstream/weir/internal/pgtable"
	"github.com/weirstream/weir/internal/postgrestest"
)

type total struct{ N int64 }

func load[K comparable, V any](t *testing.T, table *pgtable.Table, keys ...K) (map[K]*V, error) {
	rows := map[K]*V{}
	return rows, table.Load(t.Context(), keys, func(i int) any {
		rows[keys[i]] = new(V)
		return rows[keys[i]]
	})
}

func TestStateReadsExistingRowsAndChangesThem(t *testing.T) {
	type key struct {
		Shop int32
		Item string `db:"sku"`
	}
	db := postgrestest.New(t, `CREATE TABLE stock (sku varchar(3), n bigint, shop smallint, note text DEFAULT 'new', PRIMARY KEY (sku, shop));
		INSERT INTO stock VALUES ('abc', 1, 1, 'old'), ('abc', 2, 2, 'old'), ('x', 3, 1, 'old')`)
	table := newTable[key, total](t, db.URL("stock"))
	w := open(t, table, nil)
	rows, err := load[key, total](t, table, key{1, "abcd"}, key{1 << 20, "abc"}, key{1, "\x00"}, key{2, "abc"}, key{2, "x"}, key{1, "x"})
	if diff := cmp.Diff(map[key]*total{{2, "abc"}: {2}, {1, "x"}: {3}}, rows); diff != "" || err != nil {
		t.Fatalf("got the error %v and (-want +got):\n%s", err, diff)
	}

	var payload []byte
	for k, row := range map[key]any{{1, "abc"}: nil, {2, "abc"}: &total{5}, {3, "y"}: &total{6}, {1, "\x00"}: nil, {9, "z"}: (*total)(nil)} {
		payload, err = table.Change(payload, &k, row)
		must(t, err)
	}
	publish(t, w, payload)
	wantRows(t, db, "TABLE stock ORDER BY n", "x|3|1|old", "abc|5|2|old", "y|6|3|new")
	_, err = table.Change(nil, &key{1, "abcd"}, &total{})
	wantError(t, err, `column "sku"`, "4 characters")
}

func TestStateWithNoFieldsIsASetOfKeys(t *testing.T) {
	db := postgrestest.New(t, "CREATE TABLE seen (n bigint PRIMARY KEY)")
	table := newTable[int, struct{}](t, db.URL("seen"))
	w := open(t, table, nil)
	payload, err := table.Change(nil, new(7), &struct{}{})
	must(t, err)
	publish(t, w, payload)
	publish(t, w, payload)
	if rows, err := load[int, struct{}](t, table, 6, 7); len(rows) != 1 || rows[7] == nil {
		t.Errorf("got %v and the error %v", rows, err)
	}
}

func TestRowThatTheStructCannotHoldIsNamed(t *testing.T) {
	type small struct{ N int8 }
	db := postgrestest.New(t, "CREATE TABLE counts (word text PRIMARY KEY, n int); INSERT INTO counts VALUES ('none', NULL), ('big', 300)")
	table := newTable[string, small](t, db.URL("counts"))
	_, err := load[string, small](t, table, "none")
	wantError(t, err, `key "none"`, `column "n"`, "make the field a pointer")
	_, err = load[string, small](t, table, "big")
	wantError(t, err, `key "big"`, "300 does not fit in int8")
}

func TestStateThatDoesNotFitItsTableIsRefused(t *testing.T) {
	type twice struct {
		N     int
		Again int `db:"n"`
	}
	db := postgrestest.New(t, keyedCounts+"CREATE TABLE heap (LIKE counts)")
	wantError(t, newTable[string, total](t, db.URL("heap")).Check(t.Context()), "no primary key")
	wantError(t, newTable[int, total](t, db.URL("counts")).Check(t.Context()), `column "word" is text and the key is int`)
	wantError(t, newTable[count, total](t, db.URL("counts")).Check(t.Context()), `the primary key is ("word")`)
	wantError(t, newTable[string, count](t, db.URL("counts")).Check(t.Context()), "remove count.Word")
	wantError(t, newTable[string, twice](t, db.URL("counts")).Check(t.Context()), `twice.N and twice.Again both have the column "n"`)
}

func TestLookupReadsOnAReadOnlyConnection(t *testing.T) {
	db := postgrestest.New(t, keyedCounts+"INSERT INTO counts VALUES ('a', 1), ('b', 2)")
	url := db.URL("counts", "default_transaction_read_only=on")
	lookUp, err := pgtable.OpenLookup[string, count](t.Context(), url)
	must(t, err)
	rows, err := lookUp.Get(t.Context(), []string{"b", "none", "\xff", "a", "b"})
	if diff := cmp.Diff([]*count{{"b", 2}, nil, nil, {"a", 1}, {"b", 2}}, rows); diff != "" || err != nil {
		t.Errorf("got the error %v and (-want +got):\n%s", err, diff)
	}
	must(t, lookUp.Close())
	_, err = pgtable.OpenLookup[string, struct{ Price int }](t.Context(), url)
	wantError(t, err, `no column "price"`)
}
