//go:build !unix

package app

// mayWrite cannot tell without trying, so it leaves that to the sink.
func mayWrite(string) error { return nil }
