// Package pgtable keeps a pipeline's output and external state in PostgreSQL tables, exactly once,
// and looks rows up in them.
//
// # Why it is exactly once
//
// An epoch's rows are stored with the epoch, and written once it has committed. The statement that
// writes them also moves the writer's row in the table weir_positions from n-1 to n, and writes nothing
// unless it does. So a repeat has no effect, whether it comes from a retry, from a run after a crash, or
// from a worker that wakes after its tasks have gone to another. A row that is behind n-1 means that the
// database has lost what it had confirmed, and stops the run.
//
// The statement takes no row lock before the server has all of it, and commits with no further word
// from the client, so a worker that is paused holds up no other. The risk that remains is a connection
// that falls silent within the last few bytes: its locks then last until the server gives it up.
package pgtable
