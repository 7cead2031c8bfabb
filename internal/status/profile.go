package status

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"runtime/pprof"
	"runtime/trace"
	"strconv"
	"time"
)

// Profiles are served without net/http/pprof. Importing that would put them on the host program's
// default mux with no guard, along with the command line, which may hold a password.

func serveProfiles(w http.ResponseWriter, _ *http.Request) {
	list := "Give one of these to go tool pprof, or trace to go tool trace:\n\nprofile?seconds=30\ntrace?seconds=1"
	for _, profile := range pprof.Profiles() {
		list += "\n" + profile.Name()
	}
	http.Error(w, list, http.StatusOK)
}

func serveProfile(w http.ResponseWriter, req *http.Request) {
	w.Header().Set("Content-Type", "application/octet-stream")
	switch name := req.PathValue("name"); {
	case name == "profile":
		record(w, req, "30", pprof.StartCPUProfile, pprof.StopCPUProfile)
	case name == "trace":
		record(w, req, "1", trace.Start, trace.Stop)
	case pprof.Lookup(name) == nil:
		http.Error(w, "there is no such profile", http.StatusNotFound)
	case req.FormValue("seconds") != "":
		http.Error(w, "this profile takes no seconds: fetch two, and compare them with go tool pprof -base", http.StatusBadRequest)
	default:
		debug, _ := strconv.Atoi(req.FormValue("debug"))
		if debug > 0 {
			w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		}
		_ = pprof.Lookup(name).WriteTo(w, debug) // the caller may have left
	}
}

func record(w http.ResponseWriter, req *http.Request, usualSeconds string, start func(io.Writer) error, stop func()) {
	const mostSeconds = 300
	seconds, err := strconv.ParseFloat(cmp.Or(req.FormValue("seconds"), usualSeconds), 64)
	if isInRange := seconds > 0 && seconds <= mostSeconds; err != nil || !isInRange {
		http.Error(w, fmt.Sprintf("seconds must be above 0, and %d at most", mostSeconds), http.StatusBadRequest)
		return
	}
	if err := start(w); err != nil {
		http.Error(w, fmt.Sprintf("%v: wait for that to end", err), http.StatusConflict)
		return
	}
	defer stop()
	select {
	case <-time.After(time.Duration(seconds * float64(time.Second))):
	case <-req.Context().Done():
	}
}
