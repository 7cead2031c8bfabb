package app

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weirstream/weir/deadletter"
	"github.com/weirstream/weir/internal/catalog"
	"github.com/weirstream/weir/internal/graph"
)

// tools returns the commands that look at a pipeline, or change what it has stored, without running it.
func (p *program) tools() []*cobra.Command {
	format := "mermaid"
	draw := p.tool("graph", "Draw the pipeline, in Mermaid or DOT", cobra.NoArgs, func(s *setup, _ []string) error { return s.draw(format) })
	draw.Flags().StringVar(&format, "format", format, "the `LANGUAGE`: mermaid or dot")

	get := p.tool("get STEP STATE KEY", "Show a key's committed state as JSON; a key that is not a string is JSON too", cobra.ExactArgs(3),
		func(s *setup, args []string) error { return s.showState(args[0], args[1], &args[2]) })
	scan := p.tool("scan STEP STATE", "Show each key's committed state as a line of JSON", cobra.ExactArgs(2),
		func(s *setup, args []string) error { return s.showState(args[0], args[1], nil) })
	var choice catalog.Choice
	drop := p.tool("drop STEP [STATE]", "Delete one state of a step, or all its state, windows and timers", cobra.RangeArgs(1, 2),
		func(s *setup, args []string) error {
			if choice.Step = args[0]; len(args) > 1 {
				if choice.State = args[1]; choice.State == "" { // an unset shell variable must not mean all
					return usage(errors.New("the state's name is empty"))
				}
			}
			return p.dropState(s, choice)
		})
	drop.Flags().BoolVar(&choice.Undeclared, "undeclared", false, "delete only what the step no longer has a place for")

	var filter letterFilter
	var isRaw bool
	list := p.tool("list", "Show the dead letters as lines of JSON", cobra.NoArgs,
		func(s *setup, _ []string) error { return p.listLetters(s, filter, isRaw) })
	list.Flags().BoolVar(&isRaw, "raw", false, "write only their records, as a file that their source can read")
	list.Flags().StringVar(&filter.source, "from", "", "only those whose records came from this `SOURCE`")
	list.Flags().StringVar(&filter.step, "step", "", "only those that stopped at this `STEP`")
	list.Flags().StringVar(&filter.reason, "reason", "", "only those with this `REASON`, such as "+string(deadletter.Late))

	reset := p.tool("reset", "Delete all that the pipeline has stored, so that its next run starts over", cobra.NoArgs,
		func(s *setup, _ []string) error { return p.reset(s) })
	for _, asking := range []*cobra.Command{drop, reset} {
		asking.Flags().BoolVar(&p.flags.yes, "yes", false, "do not ask first")
	}
	return []*cobra.Command{
		draw, group("state", "Read or drop the state of steps", get, scan, drop), group(deadletter.Sink, "Read the dead letters", list), reset,
	}
}

// tool takes the flags that say which pipeline is meant, as run does.
func (p *program) tool(use, short string, args cobra.PositionalArgs, do func(s *setup, args []string) error) *cobra.Command {
	command := &cobra.Command{Use: use, Short: short, Args: args, Run: func(_ *cobra.Command, args []string) {
		s, err := p.prepare(toCommand)
		if err == nil {
			out := bufio.NewWriter(p.stdout) // not the console's, since what is written need not be lines
			s.Stdout = out
			if err = do(s, args); out.Flush() != nil {
				err = fmt.Errorf("cannot write to %s: %w", standardOutput, out.Flush())
			}
		}
		if err != nil {
			p.exit = p.fail(err)
		}
	}}
	p.flags.addBindingsTo(command)
	return command
}

func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	parent := &cobra.Command{Use: name, Short: short, RunE: wantCommand}
	parent.AddCommand(commands...)
	return parent
}

func wantCommand(parent *cobra.Command, _ []string) error {
	var names []string
	for _, command := range parent.Commands() {
		if command.IsAvailableCommand() {
			names = append(names, command.Name())
		}
	}
	return fmt.Errorf("give a command: %s", strings.Join(names, ", "))
}

func (s *setup) draw(format string) (err error) {
	switch g := graph.Of(s.pipeline.Plan); strings.ToLower(format) {
	case "mermaid":
		_, err = io.WriteString(s.Stdout, g.Mermaid())
	case "dot":
		_, err = io.WriteString(s.Stdout, g.DOT(s.pipeline.Spec.ID))
	default:
		err = usage(errors.New("--format takes mermaid or dot"))
	}
	return err
}

// confirm asks before something is deleted for good.
func (p *program) confirm(format string, args ...any) error {
	if p.flags.yes {
		return nil
	}
	p.say(format, args...)
	p.console.print("It cannot be undone. Go on? [y/N] ")
	answer, _ := bufio.NewReader(p.stdin).ReadString('\n') // no answer is no
	if !isTerminal(p.stdin) {
		p.console.print("\n")
	}
	if !slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer))) {
		return errors.New("nothing was deleted: answer yes, or add --yes")
	}
	return nil
}
