package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
)

const weirModule = "github.com/weirstream/weir"

// A build is what a binary knows of where it came from. Either field may be empty.
type build struct{ version, checkout string }

func thisBuild() (b build) {
	// A build in a checkout can have a version too, but only one that was downloaded has a sum.
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Path == weirModule && info.Main.Sum != "" && info.Main.Replace == nil {
		b.version = info.Main.Version
	}
	if _, file, _, _ := runtime.Caller(0); filepath.IsAbs(file) {
		b.checkout = filepath.Join(file, "..", "..", "..")
	} else if b.version == "" { // -trimpath hides the folder
		b.checkout = checkoutAround()
	}
	return b
}

// checkoutAround returns the checkout of Weir that holds the current folder, if one does.
func checkoutAround() string {
	dir, _ := os.Getwd()
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		modFile, _ := os.ReadFile(filepath.Join(dir, "go.mod"))
		if words := strings.Fields(string(modFile)); len(words) > 1 && words[1] == weirModule {
			return dir
		}
	}
	return ""
}

// A library is the copy of Weir that a new module depends on: a version, or else a folder.
//
// The module takes over that copy's own requirements and sums, so it builds with no tidying.
type library struct {
	version, dir string
	modFile      struct {
		Module  struct{ Path string }
		Go      string
		Require []struct{ Path, Version string }
	}
	sums []byte
}

func (l *library) String() string { return cmp.Or(l.version, l.dir) }

func findLibrary(ctx context.Context, checkout string, from build) (*library, error) {
	if _, err := exec.LookPath("go"); err != nil {
		return nil, errors.New("cannot find the go command: install Go, or add it to PATH")
	}
	var lib *library
	var err error
	switch {
	case checkout != "":
		lib, err = readLibrary(ctx, checkout)
	case from.version != "":
		lib, err = downloadLibrary(ctx, from.version)
	case from.checkout != "":
		lib, err = readLibrary(ctx, from.checkout)
	default:
		err = errors.New("this command does not know where it was built")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot find Weir for the new module: %w\nClone Weir, and give its folder with --weir DIR", err)
	}
	return lib, nil
}

func readLibrary(ctx context.Context, dir string) (lib *library, err error) {
	lib = new(library)
	if lib.dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	notWeir := fmt.Errorf("%s is not a checkout of it", dir)
	if lib.sums, err = os.ReadFile(filepath.Join(lib.dir, "go.sum")); errors.Is(err, os.ErrNotExist) {
		return nil, notWeir
	} else if err != nil {
		return nil, err
	}
	if err := goJSON(ctx, &lib.modFile, "mod", "edit", "-json", filepath.Join(lib.dir, "go.mod")); err != nil {
		return nil, err
	}
	if lib.modFile.Module.Path != weirModule {
		return nil, notWeir
	}
	return lib, nil
}

// downloadLibrary usually finds the version in the module cache, where installing this command put it.
func downloadLibrary(ctx context.Context, version string) (*library, error) {
	var module struct{ Dir, Sum, GoModSum, Error string }
	if err := goJSON(ctx, &module, "mod", "download", "-json", weirModule+"@"+version); module.Error != "" {
		return nil, errors.New(module.Error)
	} else if err != nil {
		return nil, err
	}
	lib, err := readLibrary(ctx, module.Dir)
	if err != nil {
		return nil, err
	}
	lib.version = version
	lib.sums = fmt.Appendf(lib.sums, "%s %s %s\n%[1]s %[2]s/go.mod %[4]s\n", weirModule, version, module.Sum, module.GoModSum)
	return lib, nil
}

// goJSON runs the go command, and decodes what it prints even if it fails.
func goJSON(ctx context.Context, into any, args ...string) error {
	var stderr bytes.Buffer
	command := exec.CommandContext(ctx, "go", args...)
	// In the current folder it could change the go.sum of some other module.
	command.Dir, command.Stderr = os.TempDir(), &stderr
	output, runErr := command.Output()
	err := json.Unmarshal(output, into)
	if runErr != nil {
		return errors.New(cmp.Or(strings.TrimSpace(stderr.String()), runErr.Error()))
	}
	return err
}

func (l *library) goMod(module string) []byte {
	text := fmt.Appendf(nil, "module %s\n\ngo %s\n\nrequire %s %s\n\n", module, l.modFile.Go, weirModule, cmp.Or(l.version, "v0.0.0"))
	if l.version == "" {
		text = fmt.Appendf(text, "replace %s => %q\n\n", weirModule, l.dir)
	}
	text = append(text, "require (\n"...)
	for _, required := range l.modFile.Require {
		text = fmt.Appendf(text, "\t%s %s // indirect\n", required.Path, required.Version)
	}
	return append(text, ")\n"...)
}
