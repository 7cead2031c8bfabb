package task

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"

	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/deadletter"
)

// An Origin names a source partition. It is zero for a record that descends from none.
type Origin struct {
	Source, Partition string
	File              bool
}

func (o Origin) at(offset int64) string {
	switch {
	case o.Source == "":
		return ""
	case o.File:
		return fmt.Sprintf("%s:%d", o.Partition, offset)
	}
	return fmt.Sprintf("source %q, partition %s, offset %d", o.Source, o.Partition, offset)
}

var errSkipped = errors.New("the run was told to skip this record")

// Skips reports whether the run was told to skip a record.
func (t *Task) Skips(meta *Meta) bool { return len(t.Env.Skip) > 0 && t.Env.Skip[meta.Digest()] }

// Skip makes a dead letter of such a record.
func (t *Task) Skip(node *Node, meta *Meta, value any) error {
	return t.Reject(node, meta, deadletter.Skipped, errSkipped, value)
}

// Reasons lists all that a dead letter can have.
var Reasons = []deadletter.Reason{
	deadletter.Undecodable, deadletter.Unencodable, deadletter.TooLarge, deadletter.BadTime,
	deadletter.Late, deadletter.Rejected, deadletter.CallFailed, deadletter.Skipped,
}

// LetterCodec is the codec of the dead letters.
var LetterCodec = codec.JSON[deadletter.Letter]()

// Reject makes a dead letter of a value.
func (t *Task) Reject(node *Node, meta *Meta, reason deadletter.Reason, why error, value any) error {
	content, err := json.Marshal(value, json.Deterministic(true))
	if err != nil { // it may be the very value that a sink could not encode
		content = fmt.Appendf(nil, "%+v", value)
	}
	letter := t.Env.letter(meta, reason, why, content)
	letter.Step = node.Title()
	return t.post(&letter, meta)
}

func (e *Env) letter(meta *Meta, reason deadletter.Reason, why error, content []byte) deadletter.Letter {
	const maxErrorChars = 2000
	origin := e.Origin(meta.Source, meta.Partition)
	letter := deadletter.Letter{
		Reason: reason, Error: asText(fmt.Sprintf("%.*s", maxErrorChars, why)), Source: origin.Source, ID: e.ID(meta),
	}
	if origin.File {
		letter.File, letter.Line = asText(origin.Partition), meta.Offset
	} else if origin.Source != "" {
		letter.Partition, letter.Offset = asText(origin.Partition), new(meta.Offset)
	}
	setContent(&letter, content, deadletter.MaxContentBytes)
	return letter
}

func setContent(letter *deadletter.Letter, content []byte, limit int) {
	if len(content) > limit {
		end := limit
		for end > max(limit-utf8.UTFMax, 0) && !utf8.RuneStart(content[end]) {
			end--
		}
		content, letter.Cut = content[:end], true
	}
	if letter.Content, letter.Binary = "", nil; utf8.Valid(content) {
		letter.Content = string(content)
	} else {
		letter.Binary = append([]byte(nil), content...)
	}
}

func asText(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }

var letterNode = &Node{Kind: "sink", Name: deadletter.Sink}

func (t *Task) post(letter *deadletter.Letter, meta *Meta) error {
	encoded, err := LetterCodec.Encode(nil, letter)
	if err == nil {
		err = t.output(deadletter.Sink).add(&connect.Record{Value: encoded, Partition: connect.AnyPartition}, meta, letter)
	}
	if size := len(letter.Content) + len(letter.Binary); size > 0 && errors.Is(err, connect.ErrTooLarge) {
		setContent(letter, append([]byte(letter.Content), letter.Binary...), size/2) // the sink has a limit of its own
		return t.post(letter, meta)
	}
	if err != nil {
		return Fatal(fmt.Errorf("cannot write a dead letter: %w", err))
	}
	if t.Traces(meta) { // its error is left out, as it may quote the record
		failed := t.Begin(new(meta.Child(uint64(t.NextInSequence()), 0)), letterNode, "write")
		failed.Error = string(letter.Reason)
	}
	if t.tally.DeadLetters == nil {
		t.tally.DeadLetters = map[deadletter.Reason]int64{}
	}
	t.tally.DeadLetters[letter.Reason]++
	t.tally.sample(letter)
	return nil
}

func reasonFor(err error, otherwise deadletter.Reason) deadletter.Reason {
	if errors.Is(err, connect.ErrTooLarge) {
		return deadletter.TooLarge
	}
	return otherwise
}
