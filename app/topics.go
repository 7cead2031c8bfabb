package app

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/weirstream/weir/deadletter"
	"github.com/weirstream/weir/internal/cluster"
	"github.com/weirstream/weir/internal/kafka"
)

const kafkaScheme = "kafka:"

// The longest ID leaves room for the endings of its topics.
var topicName, clusterID = regexp.MustCompile(`^[\w.-]{1,249}$`), regexp.MustCompile(`^[\w.-]{1,200}$`)

func (s *setup) isWorker() bool { return s.Spec != nil && len(s.Spec.Kafka.Brokers) > 0 }

// bindTopics is bind for a cluster's worker.
func (s *setup) bindTopics() error {
	settings, names := s.pipeline.Spec, s.pipeline.Names()
	own, errs := cluster.NamesOf(settings.ID), []error{kafka.Check(settings.Kafka)}
	if !clusterID.MatchString(settings.ID) {
		errs = append(errs, fmt.Errorf("%q cannot start the names of topics: set id to at most 200 letters, digits, dots, - and _", settings.ID))
	}
	if len(s.Sources)+len(s.Sinks) > 0 {
		errs = append(errs, errors.New("a connector cannot join a Kafka transaction: leave out Config.Sources and Config.Sinks, or the brokers"))
	}
	for _, name := range names.Sources {
		topic, err := topicOf(settings.Sources[name].From, name, own)
		if err == nil {
			_, err = cluster.ParseStart(settings.Sources[name].Start)
		}
		if s.inputs = append(s.inputs, input{endpoint: endpoint{name: name, where: topic, kind: kindTopic}}); err != nil {
			errs = append(errs, fmt.Errorf("source %q: %w", name, err))
		}
	}
	for _, name := range names.Sinks {
		to, fallback := settings.Sinks[name].To, name
		if to == discard {
			s.outputs = append(s.outputs, output{endpoint: endpoint{name: name, where: discard}})
			continue
		}
		if isPostgres(to) {
			if err := s.bindPostgresSink(name, to); err != nil {
				errs = append(errs, fmt.Errorf("sink %q: %w", name, err))
			}
			continue
		}
		if name == deadletter.Sink {
			fallback = own.DeadLetters
		}
		topic, err := topicOf(to, fallback, own)
		if i := slices.IndexFunc(s.inputs, func(in input) bool { return in.where == topic }); i >= 0 && err == nil {
			err = fmt.Errorf("topic %s is also the input of source %q, which would read it back: choose another", topic, s.inputs[i].name)
		}
		if s.outputs = append(s.outputs, output{endpoint: endpoint{name: name, where: topic, kind: kindTopic}}); err != nil {
			errs = append(errs, fmt.Errorf("sink %q: %w", name, err))
		}
	}
	return errors.Join(append(errs, s.bindExternalState())...)
}

func topicOf(where, fallback string, own cluster.Names) (string, error) {
	topic, isTopic := strings.CutPrefix(where, kafkaScheme)
	switch {
	case where == "":
		return fallback, nil
	case !isTopic && schemeOf(where) == "":
		return "", fmt.Errorf("a worker has only topics, since the others cannot reach its files: use kafka:TOPIC in place of %s", redacted(where))
	case !isTopic:
		return "", unsupported(where, "kafka:TOPIC")
	case !topicName.MatchString(topic):
		return "", errors.New("kafka: must be followed by a topic's name alone, of letters, digits, dots, - and _; give the brokers with --brokers")
	case topic == own.Shuffle || topic == own.State || topic == own.Control:
		return "", fmt.Errorf("topic %s is the pipeline's own: choose another", topic)
	}
	return topic, nil
}

// binding returns all but the client.
func (s *setup) binding() cluster.Binding {
	b := cluster.Binding{
		Pipeline: s.pipeline, Sources: map[string]string{}, Sinks: map[string]string{}, Shares: s.Spec.Runtime.Tasks, Until: untils[s.Until].engine,
		Connectors: s.connectors(),
	}
	for _, in := range s.inputs {
		b.Sources[in.name] = in.where
	}
	for _, out := range s.outputs {
		if out.kind == kindTopic {
			b.Sinks[out.name] = out.where
		}
	}
	return b
}
