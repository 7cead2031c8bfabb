// Package codecs measures what each codec costs, on one record that is 150 bytes as JSON.
//
//	go test ./bench/codecs -run '^$' -bench .
package codecs

//go:generate protoc --go_out=. --go_opt=paths=source_relative order.proto
