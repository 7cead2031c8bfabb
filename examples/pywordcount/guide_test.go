package main

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestTheGuideQuotesThisExample(t *testing.T) {
	read := func(path string) string {
		content, err := os.ReadFile(path)
		check(t, err)
		return strings.ReplaceAll(string(content), "\r\n", "\n")
	}
	code := read("main.go") + read("main_test.go") + read("count.py")
	for _, block := range regexp.MustCompile("(?s)```(?:go|python)\n(.*?)```").FindAllStringSubmatch(read("../../docs/python.md"), -1) {
		if !strings.Contains(code, block[1]) {
			t.Errorf("this code is not in the example:\n%s", block[1])
		}
	}
}
