package tracing

import (
	"cmp"
	"net/http"

	"github.com/weirstream/weir/internal/propagate"
	"github.com/weirstream/weir/internal/span"
)

// Client returns an HTTP client with a [Transport] over the default one.
func Client() *http.Client { return &http.Client{Transport: Transport(nil)} }

// Transport makes each request carry the trace in its context, as W3C and Datadog headers. That is the
// context which an async call is given, or which c.Context returns. A sampled request gets a span,
// with its method, host and status but not its path. If base is nil, it is [http.DefaultTransport].
func Transport(base http.RoundTripper) http.RoundTripper {
	return transport{cmp.Or(base, http.DefaultTransport)}
}

type transport struct{ base http.RoundTripper }

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	tracer := propagate.TracerOf(request.Context())
	if tracer == nil {
		return t.base.RoundTrip(request)
	}
	parent := propagate.Current(request.Context())
	s := span.Span{Context: parent, Parent: parent.ID, Name: cmp.Or(request.Method, http.MethodGet), Kind: span.Client}
	s.ID, request = span.NewID(), request.Clone(request.Context())
	for _, name := range propagate.Names {
		request.Header.Del(name)
	}
	if propagate.Write(s.Context, request.Header.Set); !s.IsSampled {
		return t.base.RoundTrip(request)
	}

	s.Start, s.Attrs = tracer.Now(), []span.Attr{{Key: "http.request.method", Value: s.Name}, {Key: "server.address", Value: request.URL.Hostname()}}
	response, err := t.base.RoundTrip(request)
	if s.End = tracer.Now(); err != nil {
		s.Error = span.Cause(err)
	} else if s.Attrs = append(s.Attrs, span.Attr{Key: "http.response.status_code", Value: int64(response.StatusCode)}); response.StatusCode >= 400 {
		s.Error = response.Status
	}
	tracer.Export([]span.Span{s}) // the request was made, whatever becomes of the epoch
	return response, err
}

// CloseIdleConnections is called by the client's.
func (t transport) CloseIdleConnections() { (&http.Client{Transport: t.base}).CloseIdleConnections() }
