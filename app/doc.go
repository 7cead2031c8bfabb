// Package app runs a pipeline as one process, over files, streams or connectors of your own,
// or as one worker of a cluster on Kafka.
//
// [Main] makes a program of a pipeline, with a command line, signals, a progress bar and exit codes:
//
//	func main() { app.Main("wordcount", Build) }
//
// [Start] runs one inside any Go program. It touches no flags, signals or globals, so several
// pipelines can share a process. [Validate] makes the checks and runs nothing. A [Job] is also an
// HTTP handler, with a status page, metrics and probes.
//
// With a state folder a run is resumable: after a stop, a failure or a crash, the same call goes on
// from the last commit, and each record takes effect in the output files exactly once.
package app
