// Package companion runs a Python function as a step of a pipeline.
//
// The function is a RowFunction or a BatchFunction of the package ytsaurus-flow-companion, and needs
// no change. [Python] names its script, and [Process] adds the step. Weir starts the interpreter and
// sends it batches of records, each with the state of its keys. Python answers with records, timers
// and changed state, which commit as those of any step do. So Python keeps nothing, its process can
// die at any moment, and each record still takes effect exactly once.
//
// # Rows
//
// Python sees records, keys and external state as rows. A struct has a column for each field, named by
// its yson tag, else its json tag, else its Go name. Any other type is one column: see [Columns].
//
//	Go                                  column
//	int, int8 … int64, time.Duration    int64
//	uint, uint8 … uint64                uint64
//	float32, float64                    double
//	bool                                boolean
//	string, []byte, [N]byte             string
//	time.Time, text marshaler           string
//	struct, slice, array, map, any      any, which is YSON
//
// Nil is null, and null leaves a field zero. A value that does not fit its field is an error.
//
// # Tests
//
// Package companiontest lets weirtest reach Python.
package companion
