package app

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/internal/broker"
	"github.com/weirstream/weir/internal/cluster"
	"github.com/weirstream/weir/internal/headroom"
	"github.com/weirstream/weir/internal/task"
)

const (
	exitDone        = 0
	exitFailed      = 1
	exitUsage       = 2
	exitDeadLetters = 3
)

// Main is the whole of a pipeline's program. It reads the command line, which has the commands run,
// validate, graph, state, dead-letters, reset and complete, and exits with one of these codes:
//
//	0  done
//	1  failed, or stopped before the end; nothing is lost
//	2  wrong call, spec or wiring
//	3  done, with dead letters
//
// SIGINT or SIGTERM stops the run as [Job.Stop] does, and a second one exits at once.
func Main(name string, build func(*weir.Pipeline)) {
	// A closed pipe is then the sink's error. Ignoring the signal would pass on to child processes.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	go headroom.Keep(context.Background())
	os.Exit(execute(name, build, process{
		args: os.Args[1:], stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr,
		catchSignals: func(c chan<- os.Signal) { signal.Notify(c, os.Interrupt, syscall.SIGTERM) },
	}))
}

// A process is all that the command line takes from the operating system.
type process struct {
	args           []string
	stdin          io.Reader
	stdout, stderr io.Writer
	catchSignals   func(chan<- os.Signal)
}

// A program is one call of the command line.
type program struct {
	process
	name    string
	build   func(*weir.Pipeline)
	flags   flags
	console *console
	exit    int
}

// execute does all that [Main] does, and returns the exit code.
func execute(name string, build func(*weir.Pipeline), from process) int {
	p := &program{process: from, name: name, build: build, console: newConsole(from.stderr)}
	root := p.commands()
	root.SetArgs(append([]string{}, p.args...)) // given nil, cobra would read os.Args
	root.SetOut(p.stdout)
	root.SetErr(p.stderr)
	if command, err := root.ExecuteC(); err != nil {
		p.console.print(fmt.Sprintf("%s: %s\nSee '%s --help'.\n", name, strings.TrimSpace(err.Error()), command.CommandPath()))
		return exitUsage
	}
	return p.exit
}

func (p *program) commands() *cobra.Command {
	root := &cobra.Command{
		Use:   p.name,
		Short: p.name + " is a stream pipeline, built with Weir.",
		RunE:  wantCommand,

		SilenceErrors:     true,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	run := &cobra.Command{
		Use:   "run",
		Short: "Run the pipeline",
		Long: "Run the pipeline. With --state, the same command resumes it after a stop or a crash.\n\n" +
			"Exit codes: 0 done; 1 failed or not finished, with nothing lost; 2 wrong call or spec;\n3 done, with dead letters.",
		Run: func(*cobra.Command, []string) { p.exit = p.run() },
	}
	validate := &cobra.Command{
		Use:   "validate",
		Short: "Check the wiring, the spec and the bindings, and write nothing",
		Run:   func(*cobra.Command, []string) { p.exit = p.validate() },
	}
	for _, command := range []*cobra.Command{run, validate} {
		command.Args = refuseArguments
		p.flags.addTo(command)
		root.AddCommand(command)
	}
	complete := &cobra.Command{
		Use:   "complete STEP",
		Short: "Tell a step's endless visitor, in all workers on Kafka, to make its last pass",
		Args:  cobra.ExactArgs(1),
		Run:   func(_ *cobra.Command, args []string) { p.exit = p.complete(args[0]) },
	}
	p.flags.addSettingsTo(complete)
	root.AddCommand(append(p.tools(), complete)...)
	return root
}

func refuseArguments(command *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	return fmt.Errorf("%s takes only flags, not %q: bind an input with --source NAME=WHERE, and put a glob in quotes", command.Name(), redacted(args[0]))
}

func (p *program) prepare(why purpose) (*setup, error) {
	wired, err := wire(p.build)
	if err != nil {
		return nil, err
	}
	config, err := p.flags.config(wired.Names())
	if err != nil {
		return nil, err
	}
	config.Stdin, config.Stdout, config.Stderr = p.stdin, p.stdout, p.console.share(p.stderr)
	if isTerminal(p.stdout) {
		config.Stdout = p.console.share(p.stdout)
	}
	config.Logger = slog.New(slog.NewTextHandler(p.console.share(p.stderr), &slog.HandlerOptions{Level: slog.Level(p.flags.logLevel)}))
	return prepare(context.Background(), p.name, wired, config, why)
}

func (p *program) validate() int {
	s, err := p.prepare(toValidate)
	if err != nil {
		return p.fail(err)
	}
	if s.isWorker() {
		verdict, err := s.checkOnBrokers(context.Background())
		if err != nil {
			return p.fail(err)
		}
		p.say("valid: %s", verdict)
		return exitDone
	}
	if len(s.unbound) == 0 {
		p.say("valid")
		return exitDone
	}
	p.say("valid, but a run needs more:\n%s", indented(errors.Join(s.unbound...).Error()))
	return exitDone
}

func (p *program) complete(step string) int {
	s, err := p.prepare(toCommand)
	switch {
	case err != nil:
	case !s.isWorker():
		err = usage(errors.New("complete tells the workers of a cluster: add --brokers"))
	case s.pipeline.Step(step) == nil || s.pipeline.Step(step).VisitEvery == 0:
		err = usage(fmt.Errorf("the pipeline has no step %q with a visitor", step))
	default:
		ctx := context.Background()
		err = s.withBrokers(ctx, func(client broker.Admin) error {
			return cluster.CompleteVisitor(ctx, client, s.pipeline.Spec.ID, step)
		})
	}
	if err != nil {
		return p.fail(err)
	}
	p.say("the visitor of step %q will make its last pass once the input has ended", step)
	return exitDone
}

// fail reports an error, and returns the exit code for it.
func (p *program) fail(err error) int {
	if panicked, ok := errors.AsType[*task.Panic](err); ok {
		p.console.print(string(panicked.Stack) + "\n")
	}
	p.say("%v", err)
	if _, ok := errors.AsType[*UsageError](err); ok {
		return exitUsage
	}
	return exitFailed
}

// say prints a message, with the program's name before each line that is not indented.
func (p *program) say(format string, args ...any) {
	var text strings.Builder
	for line := range strings.Lines(fmt.Sprintf(format, args...) + "\n") {
		if line[0] != ' ' && line[0] != '\t' && line[0] != '\n' {
			text.WriteString(p.name + ": ")
		}
		text.WriteString(line)
	}
	p.console.print(text.String())
}

func indented(lines string) string { return "  " + strings.ReplaceAll(lines, "\n", "\n  ") }
