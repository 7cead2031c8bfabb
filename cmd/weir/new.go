package main

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
)

// starter is a package of this module, so that it is compiled, linted and tested like any other.
//
//go:embed starter
var starter embed.FS

// starterName is its folder, and the word in its files that the project's name replaces.
const starterName = "starter"

func newCommand() *cobra.Command {
	var checkout string
	command := &cobra.Command{
		Use:   "new DIR",
		Short: "Write a module with a pipeline, its spec, a sample input and tests",
		Long: "Write a module with a pipeline, its spec, a sample input and tests. DIR must be new or empty.\n\n" +
			"The module uses the version of Weir that this command was installed from,\nor else the checkout that it was built in.",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 || args[0] == "" {
				return errors.New("new takes one folder, as in: weir new orders")
			}
			return nil
		},
		RunE: func(command *cobra.Command, args []string) error {
			dir := args[0]
			if err := checkEmpty(dir); err != nil {
				return failure{err}
			}
			lib, err := findLibrary(command.Context(), checkout, thisBuild())
			if err == nil {
				err = writeProject(dir, lib)
			}
			if err != nil {
				return failure{err}
			}
			command.Printf("Wrote %s, which uses Weir at %s. In that folder, try:\n\n  go test\n  go run . run --spec spec.yaml\n", dir, lib)
			return nil
		},
	}
	command.Flags().StringVar(&checkout, "weir", "", "use the checkout of Weir in `DIR`")
	return command
}

func checkEmpty(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s cannot be the project's folder: %w", dir, errors.Unwrap(err))
	}
	if len(entries) > 0 {
		return fmt.Errorf("%s is not empty: choose a new or empty folder", dir)
	}
	return nil
}

func writeProject(dir string, lib *library) error {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	name := projectName(filepath.Base(dir))
	files := map[string][]byte{"go.mod": lib.goMod("example.com/" + name), "go.sum": lib.sums}
	entries, err := starter.ReadDir(starterName)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		content, err := starter.ReadFile(starterName + "/" + entry.Name())
		if err != nil {
			return err
		}
		files[entry.Name()] = bytes.ReplaceAll(content, []byte(starterName), []byte(name))
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	for file, content := range files {
		if err := os.WriteFile(filepath.Join(dir, file), content, 0o666); err != nil {
			return err
		}
	}
	return nil
}

// projectName makes a folder's name fit for both a module and a pipeline.
func projectName(folder string) string {
	name := strings.Trim(regexp.MustCompile(`[^a-z0-9_]+`).ReplaceAllString(strings.ToLower(folder), "-"), "-")
	// At the end of a module's path, v2 would be a major version.
	if name == "" || regexp.MustCompile(`^v\d+$`).MatchString(name) {
		return "pipeline"
	}
	return name
}
