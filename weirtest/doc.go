// Package weirtest tests pipelines on the production engine, in memory, with no sleep, port or broker.
//
// [Start] runs a whole pipeline, unchanged. Each call that feeds it or moves its time returns once
// all that follows from it has been done and committed:
//
//	r := weirtest.Start(t, Build)
//	weirtest.Send(r, Lines, "a b")
//	r.Crash()
//	weirtest.Send(r, Lines, "a")
//	weirtest.Output(r, Counts).InOrder(Count{"a", 1}, Count{"b", 1}, Count{"a", 2})
//
// [Function] and [Step] call one function directly.
//
// Tests are stricter than production. Each of these fails the test, and names the step: an error or
// a panic, a dead letter that the test never looks at, a value that does not survive its codec,
// a value that is changed after it was emitted, a resource that is neither faked nor marked real,
// and a step that hangs.
//
// Tests share nothing, so they can run in parallel. One runner or harness belongs to one goroutine.
package weirtest
