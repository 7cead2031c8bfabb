package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"go.opentelemetry.io/otel/propagation"

	"github.com/weirstream/weir/internal/propagate"
	"github.com/weirstream/weir/internal/span"
)

// A spanService holds no state: all that it knows of an open span is in the text that it gives out.
type spanService struct{ tracer *span.Tracer }

func (s spanService) handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST /spans", endpoint(s.start))
	mux.Handle("POST /spans/finish", endpoint(s.finish))
	return mux
}

func endpoint[Request, Response any](answer func(Request, http.Header) (Response, error)) http.HandlerFunc {
	const mostBytes = 64 << 10
	return func(w http.ResponseWriter, r *http.Request) {
		var request Request
		var response Response
		err := json.UnmarshalRead(http.MaxBytesReader(w, r.Body, mostBytes), &request, json.RejectUnknownMembers(true))
		if err == nil {
			response, err = answer(request, r.Header)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.MarshalWrite(w, response, json.Deterministic(true)) // only the caller can have gone
	}
}

type startRequest struct {
	Name   string `json:"name"`
	Count  *int   `json:"count"`
	FlowID string `json:"flow_id"`
}

type startResponse struct {
	Spans []startedSpan `json:"spans"`
}

type startedSpan struct {
	// Span finishes it, and Headers make a request or a record its child.
	Span    string            `json:"span"`
	TraceID string            `json:"trace_id"`
	SpanID  string            `json:"span_id"`
	FlowID  string            `json:"flow_id"`
	Headers map[string]string `json:"headers"`
}

// start makes children of the span that the headers name. If they name none, each has a trace of its own.
func (s spanService) start(request startRequest, headers http.Header) (response startResponse, _ error) {
	const mostSpans, mostTextBytes = 1000, 256
	count := *cmp.Or(request.Count, new(1))
	switch {
	case request.Name == "" || max(len(request.Name), len(request.FlowID)) > mostTextBytes:
		return response, fmt.Errorf("a span needs a name, and neither that nor flow_id may be over %d bytes", mostTextBytes)
	case count < 1 || count > mostSpans:
		return response, fmt.Errorf("count must be from 1 to %d", mostSpans)
	}
	parent, isDecided := propagate.Read(propagation.HeaderCarrier(headers))
	for range count {
		c := parent
		if parent.ID == (span.ID{}) {
			c.Trace = span.NewTraceID()
		}
		if !isDecided || s.tracer.IgnoresParents {
			c.IsSampled = s.tracer.Keeps(c.Trace.Low())
		}
		c.ID, c.Flow = span.NewID(), cmp.Or(request.FlowID, parent.Flow, span.UUID(span.NewTraceID()))
		open := span.Opened(c, parent.ID, request.Name, s.tracer.Now())
		started := startedSpan{open.Token(), open.TraceID, open.SpanID, open.FlowID, map[string]string{}}
		propagate.Write(c, func(name, value string) { started.Headers[name] = value })
		response.Spans = append(response.Spans, started)
	}
	return response, nil
}

type finishRequest struct {
	Span       string                    `json:"span"`
	Error      string                    `json:"error"`
	Attributes map[string]jsontext.Value `json:"attributes"`
}

func (s spanService) finish(request finishRequest, _ http.Header) (nothing struct{}, _ error) {
	if request.Span == "" {
		return nothing, errors.New("span must be the text that starting it gave")
	}
	open, err := span.ParseToken(request.Span)
	if err != nil || !open.Sampled {
		return nothing, err
	}
	var attrs []slog.Attr
	for key, value := range request.Attributes {
		attrs = append(attrs, slog.Any(key, attributeOf(value)))
	}
	finished, err := open.Span()
	finished.Finish(s.tracer.Now(), attrs)
	finished.Error = request.Error
	s.tracer.Export([]span.Span{finished})
	return nothing, err
}

// attributeOf keeps whole numbers whole. What no attribute could hold exactly stays as its JSON.
func attributeOf(given jsontext.Value) (value any) {
	n, err := strconv.ParseInt(string(given), 10, 64)
	isHugeInteger := errors.Is(err, strconv.ErrRange) && !bytes.ContainsAny(given, ".eE")
	switch kind := given.Kind(); {
	case err == nil:
		return n
	case isHugeInteger || kind == '{' || kind == '[' || json.Unmarshal(given, &value) != nil:
		return string(given)
	}
	return value
}
