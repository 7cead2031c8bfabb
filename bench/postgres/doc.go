// Package postgres compares Weir's rows a second with those of a batched pgx loop that is written by hand.
//
//	go test ./bench/postgres -run '^$' -bench . -benchtime 3x
//
// It needs WEIR_TEST_POSTGRES. The sides take turns on the same file of keys. No key comes twice, so Weir
// gains nothing from its cache or from merging changes. Its time includes its start, its durable state and
// its outbox. The loop keeps no position, and commits each batch by itself.
package postgres
