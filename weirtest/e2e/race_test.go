//go:build race

package e2e

import (
	"slices"
	"testing"
)

func TestProgramHasTheRaceDetectorIfTheTestHas(t *testing.T) {
	if arguments := buildArguments(".", "worker"); !slices.Contains(arguments, "-race=true") {
		t.Errorf("the program is built with %q", arguments)
	}
}
