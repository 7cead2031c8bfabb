// Bench compares Weir with Flink and Kafka Streams on this machine, and prints a table of the results.
// README.md has the method.
//
//	go run ./bench -only A,C
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
)

type options struct {
	only         []string
	withVariants bool
	scale        float64
	seed         uint64
	runs         int

	asJSON bool
	chart  string

	alone    bool
	profiles string

	peerSettings, javaOptions []string
}

func main() {
	if asked := os.Getenv(orderVariable); asked != "" {
		exit(obey(asked))
	}
	o, err := parseOptions(os.Args[1:])
	if errors.Is(err, flag.ErrHelp) {
		return
	} else if err != nil {
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	exit(run(ctx, o, os.Stdout, os.Stderr))
}

func exit(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

// parseOptions prints the errors that it returns.
func parseOptions(args []string) (o options, err error) {
	// The test kit puts flags of its own in the default set.
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.Func("only", "run these `workloads`, such as A,C or E/q5", func(list string) error {
		o.only = strings.Split(list, ",")
		_, err := chooseRows(o.only, true)
		return err
	})
	flags.BoolVar(&o.withVariants, "variants", false, "add skewed keys, many input files, and windows on two workers")
	flags.Float64Var(&o.scale, "scale", 1, "multiply the size of the input by this")
	flags.Uint64Var(&o.seed, "seed", 1, "generate the input from this seed")
	flags.IntVar(&o.runs, "runs", 3, "take the median of so many runs of each side")
	flags.BoolVar(&o.asJSON, "json", false, "print a line of JSON for each workload, and no table")
	flags.StringVar(&o.chart, "chart", "", "draw the ratios and their targets in this SVG `file`")
	flags.BoolVar(&o.alone, "alone", false, "leave the peers out")
	flags.StringVar(&o.profiles, "profile", "", "run Weir only, and put each workload's CPU profile in this `folder`")
	flags.Func("peer", "give the peer this `setting=value`; may be repeated", func(setting string) error {
		if !strings.Contains(setting, "=") {
			return errors.New("it has no =")
		}
		o.peerSettings = append(o.peerSettings, setting)
		return nil
	})
	flags.Func("java", "give the peer's JVM this `option`; may be repeated", func(option string) error {
		o.javaOptions = append(o.javaOptions, option)
		return nil
	})
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	o.alone = o.alone || o.profiles != ""
	switch {
	case flags.NArg() > 0:
		err = fmt.Errorf("%q is not a flag; choose workloads with -only", flags.Arg(0))
	case !(o.scale >= 0.0001 && o.scale <= 50):
		err = errors.New("-scale must be from 0.0001 to 50")
	case o.runs < 1:
		err = errors.New("-runs must be 1 or more")
	case o.alone && o.chart != "":
		err = errors.New("-chart draws ratios, and there are none without the peers")
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
	return o, err
}

// run prints each result as soon as it has it. A row that fails does not keep the others from running.
func run(ctx context.Context, o options, out, progress io.Writer) (err error) {
	rows, err := chooseRows(o.only, o.withVariants)
	if err != nil {
		return err
	}
	h := &harness{options: o, progress: progress}
	if h.dir, err = os.MkdirTemp("", "weir-bench-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, h.close()) }()

	if !o.alone && slices.ContainsFunc(rows, func(r row) bool { return r.peer != nil }) {
		if h.builtPeers, err = h.buildPeers(ctx); err != nil {
			return fmt.Errorf("building the peers, which takes Java 17 and Maven (-alone leaves them out): %w", err)
		}
	}

	format := result.asJSON
	if !o.asJSON {
		format = result.asMarkdown
		if _, err := fmt.Fprintln(out, tableHead); err != nil {
			return err
		}
	}
	var results []result
	var errs []error
	show := func(r result) {
		_, err := fmt.Fprintln(out, format(r))
		results, errs = append(results, r), append(errs, err)
	}
	for _, r := range rows {
		measured, err := h.compare(ctx, r.scaled(o.scale))
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err != nil {
			h.say("%s has failed: %v", r.name, err)
			errs = append(errs, fmt.Errorf("%s: %w", r.name, err))
			continue
		}
		show(measured)
		if mean, isDue := meanOfQueries(results); isDue {
			show(mean)
		}
	}
	if o.chart != "" {
		errs = append(errs, os.WriteFile(o.chart, drawChart(results), 0o666))
	}
	return errors.Join(errs...)
}
