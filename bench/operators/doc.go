// Package operators has benchmarks of the windows, joins, tables and event order, each run from
// start to finish with durable state. They show whether a record's cost stays flat as the input
// grows, and whether memory stays bounded as the state does.
//
//	go test ./bench/operators -run '^$' -bench . -benchtime 1x
package operators
