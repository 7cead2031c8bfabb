// Package flowpb has the messages of the companion protocol.
package flowpb

//go:generate protoc --go_out=. --go_opt=paths=source_relative weir_companion.proto

const service = "/NYT.NFlow.NProto.NCompanion.CompanionService/"

// The methods that Weir calls. A job travels with a batch, so it needs none of its own.
const (
	InfoMethod  = service + "CompanionInfo"
	BatchMethod = service + "ProcessBatch"
)
