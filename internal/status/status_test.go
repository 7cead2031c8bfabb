package status_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/internal/cluster"
	"github.com/weirstream/weir/internal/local"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/secret"
	"github.com/weirstream/weir/internal/status"
)

// workerThat serves a worker that always stands the same.
func workerThat(t *testing.T, stands status.Standing) http.Handler {
	wired, err := plan.Build(func(p *plan.Pipeline) {
		weir.Read((*weir.Pipeline)(p), weir.NewSource("in", codec.Text())).To(weir.NewSink("out", codec.Text()))
	})
	must(t, err)
	bound, err := wired.Bind(nil, nil)
	must(t, err)
	bound.Spec.ID = "copy"
	run := &status.Run{
		Pipeline: bound, IsWorker: true, Folder: t.TempDir(), Secrets: secret.NewFilter(bound.Spec),
		Monitor: new(local.Monitor), Stand: func() status.Standing { return stands },
	}
	return run.Handler("")
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var restoring = status.Standing{IsOpen: true, Status: cluster.Status{
	AllShares: 4, Shares: []int{0}, Restoring: []cluster.Restore{{Share: 2, Done: 250, Size: 1000}, {Share: 3}}, Restored: 250, ToRestore: 1000,
}}

func TestProbes(t *testing.T) {
	trouble := errors.New("the password is wrong")
	for want, stands := range map[string]status.Standing{
		"200 starting 503 starting":   {IsOpen: true, Status: cluster.Status{IsJoining: true}},
		"200 restoring 503 restoring": restoring,
		"200 running 200 running":     {IsOpen: true},
		"200 retrying 503 retrying":   {IsOpen: true, Status: cluster.Status{Status: local.Status{Trouble: trouble}}},
		"200 stopping 503 stopping":   {IsOpen: true, IsStopping: true},
		"503 failed 503 failed":       {IsDone: true, Err: trouble},
	} {
		var got []string
		for _, path := range []string{"/livez", "/readyz"} {
			w := httptest.NewRecorder()
			workerThat(t, stands).ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, nil))
			got = append(got, fmt.Sprint(w.Code), strings.TrimSpace(w.Body.String()))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("got %v, want %s", got, want)
		}
	}
}
