// Weir is the command that comes with the library. "weir new DIR" starts a project, "weir broker"
// runs a throwaway Kafka to try it on, "weir produce" and "weir consume" write and read its topics,
// and "weir spans" starts and finishes spans for other programs.
package main

import (
	"errors"
	"io"
	"os"

	"github.com/spf13/cobra"
)

// A failure is an error in doing what was asked. Any other error is a wrong call.
type failure struct{ error }

func main() { os.Exit(run(os.Args[1:], os.Stdout, os.Stderr)) }

func run(args []string, stdout, stderr io.Writer) (exitCode int) {
	root := &cobra.Command{
		Use: "weir", Short: "Tools for Weir pipelines",
		SilenceErrors: true, SilenceUsage: true, CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	root.AddCommand(newCommand(), brokerCommand(), produceCommand(), consumeCommand(), spansCommand())
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	called, err := root.ExecuteC()
	if err == nil {
		return 0
	}
	root.PrintErrln("weir:", err)
	if _, failed := errors.AsType[failure](err); failed {
		return 1
	}
	root.PrintErrf("See %s --help.\n", called.CommandPath())
	return 2
}
