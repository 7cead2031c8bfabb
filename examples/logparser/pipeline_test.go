package main

import (
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/weirstream/weir/deadletter"
	"github.com/weirstream/weir/protoparse"
	"github.com/weirstream/weir/weirtest"
)

func logRow(level, text string) protoparse.Row {
	data, _ := proto.Marshal(&LogRecord{Level: level, Text: text})
	return protoparse.RowOf("data", data)
}

var unparsable = []protoparse.Row{
	{"data": []byte("null")},
	{"other": []byte(`""`)},
	protoparse.RowOf("data", []byte{0xFF, 0xFF, 0xFF, 0xFF}),
}

func TestEachLevelIsCountedThroughACrash(t *testing.T) {
	r := weirtest.Start(t, Build, weirtest.SpecFile("spec.yaml"))
	weirtest.Send(r, Logs, logRow("info", "a"), logRow("warning", "b"))
	r.CrashAtCommit(1)
	weirtest.Send(r, Logs, logRow("info", "c"), logRow("error", "d"), logRow("info", "e"))
	weirtest.Output(r, Records).InOrder(
		Record{"info", "a", 1}, Record{"warning", "b", 1}, Record{"info", "c", 2}, Record{"error", "d", 1}, Record{"info", "e", 3})
	equal(t, r.Crashes(), 1)
}

func TestPartitionsCountApart(t *testing.T) {
	r := weirtest.Run(t, Build,
		weirtest.InputTo(Logs, 0, logRow("info", "a"), logRow("info", "b")), weirtest.InputTo(Logs, 1, logRow("info", "c")))
	weirtest.Output(r, Records).PerPartition(map[int][]Record{0: {{"info", "a", 1}, {"info", "b", 2}}, 1: {{"info", "c", 1}}})
}

func TestEmptyStringIsARecordOfDefaults(t *testing.T) {
	r := weirtest.Run(t, Build, weirtest.Input(Logs, protoparse.RowOf("data", nil)))
	weirtest.Output(r, Records).InOrder(Record{SeenAtLevel: 1})
}

func TestUnparsedRowsAreDeadLetters(t *testing.T) {
	r := weirtest.Run(t, Build, weirtest.Input(Logs, unparsable...))
	weirtest.Output(r, Records).Empty()
	r.DeadLetters().Reasons(deadletter.Rejected, deadletter.Rejected, deadletter.Rejected)
}

func TestUnparsedRowsCanBeDropped(t *testing.T) {
	r := weirtest.Run(t, Build, weirtest.Set("steps.parse.params.drop_unparsed", true), weirtest.Input(Logs, unparsable...))
	weirtest.Output(r, Records).Empty()
	r.DeadLetters().Empty()
}
