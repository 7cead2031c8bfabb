package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// brokerPatience is how long a broker may leave a request unanswered.
const brokerPatience = 30 * time.Second

func produceCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "produce TOPIC",
		Short: "Write each line of standard input to a topic",
		Long: "Write each line of standard input that is not empty to a topic, as a record with no key.\n" +
			"All go to the first partition, so they keep their order.",
		Example: "  weir produce orders --brokers 127.0.0.1:9092 <orders.jsonl",
	}
	return onTopic(command, func(t openTopic) error { return t.produce(command.Context(), command.InOrStdin()) })
}

func consumeCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "consume TOPIC",
		Short: "Print a topic's committed records, one to a line",
		Long: "Print the values of a topic's committed records, one to a line, from its start to its present end.\n" +
			"Each partition's are in order.",
		Example: "  weir consume totals --brokers 127.0.0.1:9092 --count 3",
	}
	count := command.Flags().Uint("count", 0, "print `N` records, and wait for those that have yet to come")
	return onTopic(command, func(t openTopic) error { return t.consume(command.Context(), command.OutOrStdout(), *count) })
}

// An openTopic is one that exists, with a client that reaches it.
type openTopic struct {
	name   string
	client *kgo.Client
	// ends has the end of each partition that holds records.
	ends map[int32]int64
}

// onTopic gives a command its argument and its --brokers, and makes it run use on that topic.
func onTopic(command *cobra.Command, use func(openTopic) error) *cobra.Command {
	brokers := command.Flags().StringSlice("brokers", nil, "the `LIST` of brokers, which must need no TLS or login")
	command.Args = func(_ *cobra.Command, args []string) error {
		if len(args) != 1 || args[0] == "" || len(*brokers) == 0 {
			return fmt.Errorf("%s takes one topic and --brokers, as in: %s", command.Name(), strings.TrimSpace(command.Example))
		}
		return nil
	}
	command.RunE = func(_ *cobra.Command, args []string) error {
		client, err := kgo.NewClient(kgo.SeedBrokers(*brokers...),
			kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.RecordDeliveryTimeout(brokerPatience),
			// A transaction's marker is often a partition's last offset, so it shows that the end is reached.
			kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.FetchMaxWait(250*time.Millisecond))
		if err != nil {
			return fmt.Errorf("--brokers: %w", err)
		}
		defer client.Close()
		t := openTopic{name: args[0], client: client}
		if t.ends, err = t.findEnds(command.Context()); err == nil {
			err = use(t)
		}
		if err != nil {
			return failure{fmt.Errorf("topic %s at %s: %w", t.name, strings.Join(*brokers, ","), err)}
		}
		return nil
	}
	return command
}

func (t openTopic) findEnds(ctx context.Context) (map[int32]int64, error) {
	ctx, cancel := context.WithTimeout(ctx, brokerPatience)
	defer cancel()
	if err := t.client.Ping(ctx); err != nil {
		return nil, fmt.Errorf("no broker answers (%w); start one with: weir broker --topic %s:1", err, t.name)
	}
	admin := kadm.NewClient(t.client)
	starts, startErr := admin.ListStartOffsets(ctx, t.name)
	listed, endErr := admin.ListEndOffsets(ctx, t.name)
	if err := errors.Join(startErr, endErr, starts.Error(), listed.Error()); errors.Is(err, kerr.UnknownTopicOrPartition) {
		return nil, fmt.Errorf("it does not exist; weir broker makes it with --topic %s:1", t.name)
	} else if err != nil {
		return nil, err
	}
	ends := map[int32]int64{}
	for partition, end := range listed[t.name] {
		if starts[t.name][partition].Offset < end.Offset {
			ends[partition] = end.Offset
		}
	}
	return ends, nil
}

func (t openTopic) produce(ctx context.Context, input io.Reader) error {
	// It stops at the first record that is refused, though some later ones may be written already.
	ctx, refuse := context.WithCancelCause(ctx)
	defer refuse(nil)
	lines := bufio.NewReader(input)
	var readErr error
	for number := 1; readErr == nil && ctx.Err() == nil; number++ {
		var line []byte
		line, readErr = lines.ReadBytes('\n')
		if line = bytes.TrimRight(line, "\r\n"); len(line) == 0 {
			continue
		}
		t.client.Produce(ctx, &kgo.Record{Topic: t.name, Value: line}, func(_ *kgo.Record, err error) {
			if err != nil {
				refuse(fmt.Errorf("cannot write line %d: %w", number, err))
			}
		})
	}
	if t.client.Flush(ctx) != nil || ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if !errors.Is(readErr, io.EOF) {
		return fmt.Errorf("cannot read standard input: %w", readErr)
	}
	return nil
}

// consume prints count records or, if that is 0, all those before the ends.
func (t openTopic) consume(ctx context.Context, output io.Writer, count uint) error {
	t.client.AddConsumeTopics(t.name)
	out := bufio.NewWriter(output)
	unread, printed := maps.Clone(t.ends), uint(0)
	wantsMore := func() bool { return printed < count || count == 0 && len(unread) > 0 }
	for wantsMore() {
		fetches := t.client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return err
		}
		for record := range fetches.RecordsAll() {
			end := t.ends[record.Partition]
			if !record.Attrs.IsControl() && (printed < count || count == 0 && record.Offset < end) {
				_, _ = fmt.Fprintf(out, "%s\n", record.Value) // Flush reports it
				printed++
			}
			if record.Offset+1 >= end {
				delete(unread, record.Partition)
			}
		}
		if err := out.Flush(); err != nil {
			return err
		}
	}
	return nil
}
