package main

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/spec"
)

func TestProgramReportsEveryUserOfTheSampleAtTheEnd(t *testing.T) {
	t.Chdir("../..")
	settings, err := spec.Load("examples/idleusers/spec.yaml")
	if err != nil {
		t.Fatal(err)
	}
	var stdout bytes.Buffer
	job, err := app.Start(t.Context(), "idleusers", Build, app.Config{Spec: settings, Stdout: &stdout})
	if err == nil {
		err = job.Wait()
	}
	want := []string{
		`{"user":"ann","views":3,"last_page":"/jobs/17","idle":false}`,
		`{"user":"bo","views":2,"last_page":"/inbox","idle":false}`,
		`{"user":"cy","views":1,"last_page":"/search","idle":false}`,
	}
	if diff := cmp.Diff(want, slices.Sorted(strings.FieldsSeq(stdout.String()))); diff != "" || err != nil {
		t.Errorf("got the error %v and (-want +got):\n%s", err, diff)
	}
}
