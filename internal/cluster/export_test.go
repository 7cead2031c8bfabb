package cluster

// Balance is the group's balancer.
var Balance = balance

// NoteOf returns what a worker tells the balancer.
func NoteOf(fingerprint uint64, isRecorded bool, stored ...int) []byte {
	note, _ := noteCodec.Encode(nil, &workerNote{fingerprint, isRecorded, stored})
	return note
}
