package app

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/deadletter"
	"github.com/weirstream/weir/internal/pgtable"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/task"
)

// A table is the one in Postgres that a sink or an external state is bound to.
type table struct {
	// user is what messages call that sink or state.
	user string
	postgresTable
}

type postgresTable interface {
	Among(*pgtable.Claims, string)
	Check(context.Context) error
	Close() error
}

// connectionString matches libpq's other form, which as a file's name would show its password.
var connectionString = regexp.MustCompile(`^(host|hostaddr|port|dbname|user|password|service|sslmode) *=[^ ]* +[a-z_]+ *=`)

func isPostgres(where string) bool { return strings.HasPrefix(schemeOf(where), "postgres") }

func (s *setup) bindPostgresSink(name, url string) error {
	switch {
	case name == deadletter.Sink:
		return errors.New("dead letters cannot go to Postgres, which may refuse them for what they hold: use a file, or on Kafka a topic")
	case s.pipeline.Spec.Sinks[name].Codec != "":
		return fmt.Errorf("sinks.%s.codec would be ignored, since a row's fields go to columns: remove it", name)
	}
	declared := s.pipeline.Sinks[slices.IndexFunc(s.pipeline.Sinks, func(sink *plan.Sink) bool { return sink.Name == name })]
	sink, err := pgtable.NewSink(url, declared.Type)
	if err != nil {
		return err
	}
	s.addTable(fmt.Sprintf("sink %q", name), sink)
	s.outputs = append(s.outputs, output{endpoint: endpoint{name: name, where: sink.String()}, Sink: sink})
	return nil
}

func (s *setup) addTable(user string, t postgresTable) {
	t.Among(&s.claims, user)
	s.tables = append(s.tables, table{user, t})
}

func (s *setup) bindExternalState() error {
	var errs []error
	for _, state := range s.pipeline.Tables {
		for name, settings := range s.pipeline.Spec.Steps[state.Step].State {
			if settings.Table == "" || !strings.EqualFold(name, state.State) {
				continue
			}
			if err := s.bindTable(state, settings.Table); err != nil {
				errs = append(errs, fmt.Errorf("steps.%s.state.%s.table: %w", state.Step, name, err))
			}
		}
	}
	return errors.Join(errs...)
}

func (s *setup) bindTable(state *plan.Table, url string) error {
	rows, err := pgtable.NewTable(url, state.Key, state.Row)
	if err != nil {
		return err
	}
	s.addTable(fmt.Sprintf("state %q of step %q", state.State, state.Step), rows)
	s.pipeline.BindTable(state, rows)
	return nil
}

// checkTables finds what is wrong with all the tables, before an output is emptied or a worker takes
// shares from others. A run waits out an outage later, and checks each table again as it opens it.
func (s *setup) checkTables(ctx context.Context, why purpose) error {
	errs := s.pipeline.Resources.Check(ctx) // nothing else would look at a look-up's before its first call
	if mayBeComplete := why == toRun && !s.isWorker() && s.hasStore(); !mayBeComplete {
		for _, t := range s.tables {
			if err := t.Check(ctx); err != nil {
				errs = append(errs, fmt.Errorf("%s: %w", t.user, err))
			}
		}
	}
	if why == toRun {
		errs = slices.DeleteFunc(errs, task.IsRetryable)
	}
	return errors.Join(append(errs, s.closeTables())...)
}

// closeTables closes their connections. One that is used again makes more.
func (s *setup) closeTables() error {
	var errs []error
	for _, t := range s.tables {
		errs = append(errs, t.Close())
	}
	return errors.Join(errs...)
}

// connectors returns those of a worker's sinks that are not topics.
func (s *setup) connectors() map[string]connect.Sink {
	byName := map[string]connect.Sink{}
	for _, out := range s.outputs {
		if out.Sink != nil {
			byName[out.name] = out.Sink
		}
	}
	return byName
}
