package app

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/weirstream/weir/deadletter"
	"github.com/weirstream/weir/internal/broker"
	"github.com/weirstream/weir/internal/cluster"
	"github.com/weirstream/weir/internal/task"
)

// A letterFilter passes the letters that match each of its fields that is set.
type letterFilter struct{ source, step, reason string }

func (f letterFilter) passes(l *deadletter.Letter) bool {
	return cmp.Or(f.source, l.Source) == l.Source && cmp.Or(f.step, l.Step) == l.Step && cmp.Or(f.reason, string(l.Reason)) == string(l.Reason)
}

func (p *program) listLetters(s *setup, filter letterFilter, isRaw bool) error {
	sources := s.pipeline.Names().Sources
	switch {
	case filter.reason != "" && !slices.Contains(task.Reasons, deadletter.Reason(filter.reason)):
		return usage(fmt.Errorf("--reason takes one of %v", task.Reasons))
	case !isRaw:
		return s.eachLetter(filter, func(_ *deadletter.Letter, line []byte) error {
			_, err := fmt.Fprintf(s.Stdout, "%s\n", line)
			return err
		})
	case filter.source == "" && len(sources) == 1:
		filter.source = sources[0]
	case !slices.Contains(sources, filter.source):
		return usage(fmt.Errorf("--raw writes the records of one source: add --from and one of %s", strings.Join(sources, ", ")))
	}
	w := newRawWriter(s, filter)
	if len(sources) == 1 { // so that letters of no source are counted among those left out
		filter.source = ""
	}
	err := s.eachLetter(filter, func(l *deadletter.Letter, _ []byte) error { return w.write(l) })
	if err == nil && len(w.leftOut) > 0 {
		p.say("some dead letters were left out:\n%s", indented(w.describeLeftOut()))
		p.exit = exitDeadLetters
	}
	return err
}

// lettersAt returns where a run writes them.
func (s *setup) lettersAt() string {
	switch to := s.pipeline.Spec.Sinks[deadletter.Sink].To; {
	case to != "":
		return to
	case s.isWorker():
		return kafkaScheme + cluster.NamesOf(s.pipeline.Spec.ID).DeadLetters
	}
	return s.defaultFor(deadletter.Sink)
}

func (s *setup) eachLetter(filter letterFilter, visit func(l *deadletter.Letter, line []byte) error) error {
	where, number := s.lettersAt(), 0
	each := func(line []byte) error {
		var letter deadletter.Letter
		if number++; task.LetterCodec.Decode(line, &letter) != nil || letter.Reason == "" {
			return fmt.Errorf("record %d of %s is not a dead letter: check that this is where they go", number, where)
		}
		if !filter.passes(&letter) {
			return nil
		}
		return visit(&letter, line)
	}
	topic, isTopic := strings.CutPrefix(where, kafkaScheme)
	switch {
	case isTopic && s.isWorker() && topicName.MatchString(topic):
		ctx := context.Background()
		return s.withBrokers(ctx, func(client broker.Admin) error { return cluster.ReadTopic(ctx, client, topic, each) })
	case schemeOf(where) != "" || where == "-" || strings.HasPrefix(where, "/dev/"):
		return usage(fmt.Errorf("say where the dead letters are: add --state DIR, --sink %s=FILE, or --brokers LIST", deadletter.Sink))
	}
	return eachLine(where, each)
}

// eachLine leaves out a last line that has no end, since a run may be writing it.
func eachLine(path string, visit func([]byte) error) error {
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s does not exist: give the --state and the spec that the run had", path)
	} else if err != nil {
		return err
	}
	defer func() { _ = f.Close() }() // it was only read
	for lines := bufio.NewReader(f); ; {
		line, err := lines.ReadBytes('\n')
		switch err {
		case nil:
			err = visit(line[:len(line)-1])
		case io.EOF:
			return nil
		}
		if err != nil {
			return err
		}
	}
}
