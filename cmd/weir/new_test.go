package main

import (
	"archive/zip"
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
)

func weir(t *testing.T, wantCode int, args ...string) string {
	t.Helper()
	var output bytes.Buffer
	if code := run(args, &output, &output); code != wantCode {
		t.Fatalf("weir %q exited with %d, want %d:\n%s", args, code, wantCode, &output)
	}
	return output.String()
}

func goIn(t *testing.T, dir string, args ...string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), "go", args...)
	command.Dir, command.Env = dir, append(os.Environ(), "GOPROXY=off", "GOWORK=off")
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("go %q: %v\n%s", args, err, output)
	}
	return string(output)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func contains(t *testing.T, text, want string) {
	t.Helper()
	if !strings.Contains(text, want) {
		t.Errorf("%q is not in:\n%s", want, text)
	}
}

func TestNewModulePassesAndRunsAsItIs(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs the compiler")
	}
	dir := filepath.Join(t.TempDir(), "new", "My Orders")
	weir(t, 0, "new", dir, "--weir", "../..")
	contains(t, goIn(t, dir, "test", "."), "ok  \texample.com/my-orders")
	goIn(t, dir, "vet", ".")
	contains(t, goIn(t, dir, "run", ".", "run", "--spec", "spec.yaml"), `{"customer":"ann","cents":2149}`)
}

func TestNewUsesTheCheckoutThatItWasBuiltIn(t *testing.T) {
	root, err := filepath.Abs("../..")
	check(t, err)
	dir := t.TempDir()
	contains(t, weir(t, 0, "new", dir), "uses Weir at "+root+".")
	contains(t, goIn(t, dir, "list", "-m", weirModule), "=> "+root+"\n")
}

func TestAnotherModuleIsNoCheckout(t *testing.T) {
	other := t.TempDir()
	check(t, os.WriteFile(filepath.Join(other, "go.mod"), []byte("module other\n\nrequire "+weirModule+" v0.1.0\n"), 0o600))
	t.Chdir(other)
	if got := checkoutAround(); got != "" {
		t.Errorf("found %s", got)
	}
}

// serve makes a folder the only module proxy, with one version of an empty Weir in it.
func serve(t *testing.T, version string) {
	modFile := &fstest.MapFile{Data: []byte("module " + weirModule + "\n\ngo 1.26.0\n")}
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	for name, content := range map[string][]byte{"go.mod": modFile.Data, "go.sum": nil, "weir.go": []byte("package weir\n")} {
		file, err := w.Create(weirModule + "@" + version + "/" + name)
		check(t, err)
		_, err = file.Write(content)
		check(t, err)
	}
	check(t, w.Close())
	proxy, stem := t.TempDir(), weirModule+"/@v/"+version
	check(t, os.CopyFS(proxy, fstest.MapFS{
		stem + ".mod": modFile, stem + ".zip": {Data: archive.Bytes()}, stem + ".info": {Data: []byte(`{"Version":"` + version + `"}`)},
	}))
	t.Setenv("GOPROXY", "file:///"+strings.TrimPrefix(filepath.ToSlash(proxy), "/"))
	t.Setenv("GONOPROXY", "none")
	t.Setenv("GOSUMDB", "off")
	t.Setenv("GOMODCACHE", t.TempDir())
	t.Setenv("GOFLAGS", "-modcacherw")
}

func TestInstalledCommandUsesItsOwnVersion(t *testing.T) {
	serve(t, "v0.3.0")
	lib, err := findLibrary(t.Context(), "", build{version: "v0.3.0", checkout: "../.."})
	check(t, err)
	dir := t.TempDir()
	check(t, writeProject(dir, lib))
	// Loading the package checks it against go.sum.
	contains(t, goIn(t, dir, "list", "-f", "{{.Module}};", weirModule), weirModule+" v0.3.0;")

	if _, err = findLibrary(t.Context(), "", build{version: "v0.4.0"}); err == nil {
		t.Fatal("a version that does not exist was found")
	}
	contains(t, err.Error(), "give its folder with --weir DIR")
}

func TestMessageSaysHowToFindWeir(t *testing.T) {
	other := t.TempDir()
	check(t, os.CopyFS(other, fstest.MapFS{"go.mod": {Data: []byte("module other\n")}, "go.sum": {}}))
	for cause, from := range map[string]build{
		"this command does not know where it was built": {},
		"moved is not a checkout of it":                 {checkout: "moved"},
		other + " is not a checkout of it":              {checkout: other},
	} {
		want := "cannot find Weir for the new module: " + cause + "\nClone Weir, and give its folder with --weir DIR"
		if _, err := findLibrary(t.Context(), "", from); err == nil || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestNewWritesNothingWhenItRefuses(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(dir, ".hidden")
	check(t, os.WriteFile(file, nil, 0o600))
	contains(t, weir(t, 1, "new", dir), dir+" is not empty: choose a new or empty folder")
	contains(t, weir(t, 1, "new", file), file+" cannot be the project's folder")
	contains(t, weir(t, 1, "new", filepath.Join(dir, "sub"), "--weir", dir), "is not a checkout")
	if entries, err := os.ReadDir(dir); err != nil || len(entries) != 1 {
		t.Errorf("the folder holds %v (%v)", entries, err)
	}
}

func TestWrongCallExitsWith2(t *testing.T) {
	contains(t, weir(t, 2, "new"), "weir: new takes one folder, as in: weir new orders\nSee weir new --help.\n")
	contains(t, weir(t, 2, "old"), `unknown command "old"`)
}

func TestProjectNameFitsAModuleAndAPipeline(t *testing.T) {
	for folder, want := range map[string]string{"orders": "orders", ".My App 2.0": "my-app-2-0", "注文": "pipeline", "v1": "pipeline"} {
		if got := projectName(folder); got != want {
			t.Errorf("%q gives %q, want %q", folder, got, want)
		}
	}
}
