package status

import (
	"bytes"
	"cmp"
	"embed"
	"errors"
	"fmt"
	"net/http"
	"path"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/weirstream/weir/internal/guard"
	"github.com/weirstream/weir/internal/inspect"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/internal/store"
)

//go:embed page
var page embed.FS

// policy lets the page load only its own files, and makes the browser refuse any string as markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// Handler serves the run. The token may be empty: see [guard.Private].
func (r *Run) Handler(token string) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(r.Collector(), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))

	private := http.NewServeMux()
	private.HandleFunc("GET /{$}", servePage)
	private.HandleFunc("GET /{file}", servePage)
	private.HandleFunc("GET /report", func(w http.ResponseWriter, _ *http.Request) { writeJSON(w, r.report()) })
	private.HandleFunc("GET /state/{step}/{state}", r.serveState)
	private.HandleFunc("GET /debug/pprof/{$}", serveProfiles)
	private.HandleFunc("GET /debug/pprof/{name}", serveProfile)

	public := map[string]http.Handler{
		"/metrics": promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 8}),
		"/livez":   r.probe(func(p phase) bool { return p != failed }),
		"/readyz":  r.probe(func(p phase) bool { return p == running }),
	}
	guarded := guard.Private(token, private)
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("Referrer-Policy", "no-referrer")
		switch handler := public[req.URL.Path]; {
		case req.Method != http.MethodGet && req.Method != http.MethodHead:
			w.Header().Set("Allow", "GET, HEAD")
			http.Error(w, "nothing can be changed here", http.StatusMethodNotAllowed)
		case handler != nil:
			guard.Public(handler).ServeHTTP(w, req)
		default:
			guarded.ServeHTTP(w, req)
		}
	})
}

func servePage(w http.ResponseWriter, req *http.Request) {
	name := cmp.Or(req.PathValue("file"), "page.html")
	data, err := page.ReadFile("page/" + name)
	if err != nil {
		http.NotFound(w, req)
		return
	}
	w.Header().Set("Content-Type", contentTypes[path.Ext(name)])
	_, _ = w.Write(data) // the caller may have left
}

// The system's own table may be wrong, and a browser runs no module that has another type.
var contentTypes = map[string]string{".html": "text/html; charset=utf-8", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}

// probe answers with one word, since anyone may ask.
func (r *Run) probe(isGood func(phase) bool) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		standing, code := r.Stand(), http.StatusOK
		if !isGood(standing.phase()) {
			code = http.StatusServiceUnavailable
		}
		http.Error(w, string(standing.phase()), code)
	})
}

func (r *Run) serveState(w http.ResponseWriter, req *http.Request) {
	entry, code, err := r.lookUp(req)
	if err != nil {
		http.Error(w, r.errorText(err.Error()), code)
		return
	}
	entry.Value = r.withoutSecrets(entry.Value)
	writeJSON(w, entry)
}

func (r *Run) lookUp(req *http.Request) (found *inspect.Entry, code int, err error) {
	s, err := inspect.Find(r.Pipeline, state.Name{Step: req.PathValue("step"), State: req.PathValue("state")})
	if err != nil {
		return nil, http.StatusBadRequest, err
	}
	if !req.URL.Query().Has("key") {
		return nil, http.StatusBadRequest, errors.New("add ?key=KEY")
	}
	key, err := s.ParseKey(req.URL.Query().Get("key"))
	if err != nil {
		return nil, http.StatusBadRequest, err
	}
	const limitBytes = 1 << 20
	err = r.Read(key, func(view store.View) error {
		return s.Scan(view, key, limitBytes, func(e inspect.Entry) error {
			found = &e
			return nil
		})
	})
	switch {
	case errors.Is(err, store.ErrNotLent) && r.IsWorker:
		return nil, http.StatusMisdirectedRequest, err
	case errors.Is(err, store.ErrNotLent):
		return nil, http.StatusServiceUnavailable, fmt.Errorf("%w: the run has not started yet, or is over", err)
	case err != nil:
		return nil, http.StatusInternalServerError, err
	case found == nil:
		return nil, http.StatusNotFound, errors.New("nothing is committed for that key")
	}
	return found, http.StatusOK, nil
}

// withoutSecrets goes a string at a time, so that the result is still JSON.
func (r *Run) withoutSecrets(value jsontext.Value) jsontext.Value {
	var out bytes.Buffer
	from, to := jsontext.NewDecoder(bytes.NewReader(value), lenient), jsontext.NewEncoder(&out, lenient)
	for {
		token, err := from.ReadToken()
		if err == nil && token.Kind() == '"' {
			token = jsontext.String(r.Secrets.Content(token.String()))
		}
		if err != nil || to.WriteToken(token) != nil {
			return out.Bytes()
		}
	}
}

var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true), jsontext.EscapeForHTML(true))

func writeJSON(w http.ResponseWriter, value any) {
	data, err := json.Marshal(value, lenient)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(append(data, '\n')) // the caller may have left
}
