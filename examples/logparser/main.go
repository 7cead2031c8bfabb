// Logparser parses protobuf log records out of rows, and counts each level in each source partition.
package main

//go:generate protoc --go_out=. --go_opt=paths=source_relative log_record.proto

import (
	"github.com/weirstream/weir"
	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/protoparse"
)

// A Record is a log record, with how many of its level its partition has had, itself included.
type Record struct {
	Level       string `json:"level"`
	Text        string `json:"text"`
	SeenAtLevel int64  `json:"seen_at_level"`
}

// Policy says what becomes of the rows that hold no log record.
type Policy struct {
	DropUnparsed bool `yaml:"drop_unparsed"`
}

var (
	Logs    = weir.NewSource("logs", codec.JSON[protoparse.Row]())
	Records = weir.NewSink("records", codec.JSON[Record]())

	policy      = weir.NewParams(Policy{})
	levelCounts = weir.NewMap[string, int64]("level-counts")
)

// Build wires the pipeline.
func Build(p *weir.Pipeline) {
	parser := protoparse.New(count).OnUnparsed(dropOrReject)
	byPartition := weir.KeyByPartition(weir.Read(p, Logs))
	weir.ProcessFunc("parse", byPartition, parser.Process, weir.Uses(protoparse.Params, policy, levelCounts)).To(Records)
}

func count(c *weir.Context[weir.Partition, Record], log *LogRecord) error {
	seen := levelCounts.Mut(c, log.GetLevel())
	*seen++
	c.Emit(Record{Level: log.GetLevel(), Text: log.GetText(), SeenAtLevel: *seen})
	return nil
}

func dropOrReject(c *weir.Context[weir.Partition, Record], _ protoparse.Row, why error) error {
	if !policy.Get(c).DropUnparsed {
		c.Reject(why.Error())
	}
	return nil
}

func main() { app.Main("logparser", Build) }
