package host

import "time"

// AgeIdleProcess makes the one idle process due for a probe, and returns its ID.
func (pool *Pool) AgeIdleProcess() int {
	pool.idle[0].lastAnswer = time.Time{}
	return pool.idle[0].command.Process.Pid
}
