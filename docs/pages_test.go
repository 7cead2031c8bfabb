package docs_test

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(content), "\r\n", "\n")
}

func blocksOf(t *testing.T, page, language string) (blocks []string) {
	t.Helper()
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(read(t, page), -1) {
		blocks = append(blocks, match[1])
	}
	if len(blocks) == 0 {
		t.Fatalf("%s has no %s", page, language)
	}
	return blocks
}

func TestCodeOnEachPageIsInTheTestOfItsName(t *testing.T) {
	for _, name := range []string{"calls", "state", "tracing", "wiring"} {
		code := read(t, name+"_test.go")
		for _, block := range blocksOf(t, name+".md", "go") {
			if !strings.Contains(code, block) {
				t.Errorf("this code of %s.md is not tested:\n%s", name, block)
			}
		}
	}
}

// The README's commands, and all of the tutorial, are run by scripts/first-hour.
func TestCodeInTheREADMEIsTheExampleAndItsTest(t *testing.T) {
	code := read(t, "../examples/wordcount/main.go") + read(t, "../examples/wordcount/main_test.go")
	for _, block := range blocksOf(t, "../README.md", "go") {
		for part := range strings.SplitSeq(block, "\n\n") {
			if !strings.Contains(code, part) {
				t.Errorf("this code of the README is not in examples/wordcount:\n%s", part)
			}
		}
	}
}
