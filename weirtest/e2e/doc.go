// Package e2e tests a pipeline as production runs it: the real program, as several worker processes,
// on Kafka. The broker is in the test's own process unless it is told of others.
//
//	c := e2e.Run(t, Build, weirtest.SpecFile("spec.yaml"), weirtest.Input(Lines, lines...), e2e.Workers(3), e2e.Faults(4))
//	e2e.Output(c, Counts).AnyOrder(want...)
//
// Input, checks and most options are those of [weirtest]. The program is built from the package under
// test, with the race detector if the test has it. Build is called in the test too, but only to
// learn the sources, the sinks and their codecs, so fakes have no place here: use [weirtest.Set] to
// point a resource at a server that the test runs.
//
// Each of these fails the test: a worker that exits by itself before the pipeline is complete, a dead
// letter that the test never looks at, and [Faults] of which none struck while work was in flight.
// A test that fails prints the last errors of each process. With -artifacts, go test keeps all the logs.
//
// The flags are:
//
//	-e2e.log-level LEVEL  of the workers: debug, info, warn or error
//	-e2e.keep             keep the workers' folders and logs, and print where they are
//	-e2e.pause            wait before tearing down, and print where the logs and the broker are
//	-e2e.brokers LIST     use these brokers; the default is $WEIR_TEST_BROKERS
//
// Tests share no topic or group, even on the same brokers, and remove their own. One [Cluster] belongs
// to one goroutine. Its workers end with the test, and on Linux even if the test's process is killed.
package e2e
