package main

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/weirstream/weir/internal/kafka/throwaway"
)

func brokerCommand() *cobra.Command {
	var listen string
	var topics []string
	command := &cobra.Command{
		Use:   "broker",
		Short: "Run a throwaway Kafka broker, for trying a pipeline out as a cluster",
		Long: "Run a throwaway Kafka broker, for trying a pipeline out as a cluster. It prints its address, and runs\n" +
			"until it is interrupted. All its records are in memory, and are lost when it ends.\n\n" +
			"It lets anyone in, so it listens on loopback only. Its topics keep records of any age.",
		Example: "  weir broker --topic lines:3 --topic counts:3",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("broker takes only flags, not %q: put --topic before each topic", args[0])
			}
			return nil
		},
		RunE: func(command *cobra.Command, _ []string) error { return serveBroker(command, listen, topics) },
	}
	command.Flags().StringVar(&listen, "listen", "127.0.0.1:9092", "listen on the loopback address `HOST:PORT`; port 0 takes a free one")
	command.Flags().StringSliceVar(&topics, "topic", nil, "make a topic, as `NAME:PARTITIONS`; give it once for each")
	return command
}

func serveBroker(command *cobra.Command, listen string, topicFlags []string) error {
	address, err := throwaway.ParseAddress(listen)
	if err != nil {
		return fmt.Errorf("--listen %s: %w", listen, err)
	}
	topics, err := parseTopics(topicFlags)
	if err != nil {
		return err
	}
	// Before the address is printed, so that whoever has read it can count on a clean exit.
	ctx, stop := signal.NotifyContext(command.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	broker, err := throwaway.Start(address)
	if err != nil {
		return failure{fmt.Errorf("%w; choose another port with --listen, or port 0 for a free one", err)}
	}
	defer broker.Close()
	for _, t := range topics {
		if err := broker.AddTopic(t.name, t.partitions); err != nil {
			return failure{fmt.Errorf("cannot make the topic %s: %w", t.name, err)}
		}
	}
	command.PrintErrln("weir: this broker is throwaway: its records are in memory, and are lost when it ends. Ctrl-C ends it.")
	command.Println(broker.Address())
	<-ctx.Done()
	return nil
}

type topic struct {
	name       string
	partitions int
}

// mostPartitions keeps a slip of the finger from filling the memory.
const mostPartitions = 10_000

var topicName = regexp.MustCompile(`^[A-Za-z0-9._-]{1,249}$`)

func parseTopics(flags []string) (topics []topic, _ error) {
	for _, flag := range flags {
		next, err := parseTopic(flag)
		if err == nil && slices.ContainsFunc(topics, func(t topic) bool { return t.name == next.name }) {
			err = errors.New("that topic is given twice")
		}
		if err != nil {
			return nil, fmt.Errorf("--topic %s: %w", flag, err)
		}
		topics = append(topics, next)
	}
	return topics, nil
}

func parseTopic(flag string) (topic, error) {
	name, count, hasCount := strings.Cut(flag, ":")
	partitions, err := strconv.Atoi(count)
	switch {
	case !hasCount:
		return topic{}, errors.New("write NAME:PARTITIONS, as in lines:3")
	case !topicName.MatchString(name) || name == "." || name == "..":
		return topic{}, errors.New("a topic's name has 1 to 249 letters, digits, dots, underscores and hyphens, and is not . or ..; change it")
	case err != nil || partitions < 1 || partitions > mostPartitions:
		return topic{}, fmt.Errorf("the number of partitions must be from 1 to %d", mostPartitions)
	}
	return topic{name, partitions}, nil
}
