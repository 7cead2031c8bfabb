package main

import (
	"fmt"
	"net/http"
	"sync"
	"testing"

	"github.com/weirstream/weir/internal/clustertest/parity"
	"github.com/weirstream/weir/weirtest"
)

func TestWorkersGiveTheEmbeddedResults(t *testing.T) {
	var mu sync.Mutex
	isBusy := map[string]bool{}
	url, _ := serve(t, func(id string) (int, string) {
		mu.Lock()
		defer mu.Unlock()
		if isBusy[id] = !isBusy[id]; isBusy[id] { // so each runtime has to try again
			return http.StatusTooManyRequests, ""
		}
		return http.StatusOK, fmt.Sprintf(`{"amount":%d}`, int(id[len(id)-1]))
	})
	t.Setenv("FUNDING_URL", url)
	parity.Example(t, Build, weirtest.Set("steps.find-funding.params.backoff", "1ms"))
}
