package e2e_test

import (
	"os"
	"regexp"
	"testing"
)

func TestCodeInTheGuideIsTested(t *testing.T) {
	guide, err := os.ReadFile("../../docs/end-to-end.md")
	check(t, err)
	test, err := os.ReadFile("../../examples/wordcount/e2e_test.go")
	check(t, err)
	contains(t, string(test), regexp.MustCompile("(?s)```go\r?\n(.*?)```").FindStringSubmatch(string(guide))[1])
}
