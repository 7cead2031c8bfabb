package span

import (
	"encoding/base64"
	"encoding/hex"
	"errors"
	"log/slog"
	"math"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// An Open span is the form in which users keep one that has not finished.
type Open struct {
	// The IDs are in hexadecimal. ParentID is empty in a root.
	TraceID  string `json:"trace_id,omitzero"`
	SpanID   string `json:"span_id,omitzero"`
	ParentID string `json:"parent_id,omitzero"`
	FlowID   string `json:"flow_id,omitzero"`
	Name     string `json:"name,omitzero"`
	// Start is in Unix microseconds, which any reader of JSON can hold exactly.
	Start   int64 `json:"start,omitzero"`
	Sampled bool  `json:"sampled,omitzero"`
	// Baggage and TraceState are as their W3C headers spell them.
	Baggage    string `json:"baggage,omitzero"`
	TraceState string `json:"trace_state,omitzero"`
}

// Opened returns a span that starts now.
func Opened(c Context, parent ID, name string, now int64) Open {
	open := Open{
		TraceID: c.Trace.String(), SpanID: c.ID.String(), FlowID: c.Flow, Name: name, Start: now / int64(time.Microsecond),
		Sampled: c.IsSampled, Baggage: c.Baggage, TraceState: c.State,
	}
	if parent != (ID{}) {
		open.ParentID = parent.String()
	}
	return open
}

var errDamaged = errors.New("the span is damaged: pass it on as it was given")

// Span returns the span, with no end.
func (o Open) Span() (Span, error) {
	s := Span{
		Context: Context{IsSampled: o.Sampled, Flow: o.FlowID, Baggage: o.Baggage, State: o.TraceState},
		Name:    o.Name, Kind: Internal, Start: o.Start * int64(time.Microsecond),
	}
	isWhole := decodeID(s.Trace[:], o.TraceID) && decodeID(s.ID[:], o.SpanID) && (o.ParentID == "" || decodeID(s.Parent[:], o.ParentID))
	if !isWhole || s.Trace == (TraceID{}) || s.ID == (ID{}) {
		return Span{}, errDamaged
	}
	return s, nil
}

func decodeID(into []byte, text string) bool {
	id, err := hex.DecodeString(text)
	copy(into, id)
	return err == nil && len(id) == len(into)
}

// Token returns the span's JSON in base64, or "" for the zero span.
func (o Open) Token() string {
	if o == (Open{}) {
		return ""
	}
	text, _ := json.Marshal(o, jsontext.AllowInvalidUTF8(true)) // strings and numbers cannot fail
	return base64.RawURLEncoding.EncodeToString(text)
}

// ParseToken reads what [Open.Token] returns.
func ParseToken(token string) (open Open, err error) {
	if token == "" {
		return open, nil
	}
	text, err := base64.RawURLEncoding.DecodeString(token)
	if err != nil || json.Unmarshal(text, &open) != nil {
		return Open{}, errDamaged
	}
	if _, err := open.Span(); err != nil {
		return Open{}, err
	}
	return open, nil
}

// Finish ends the span. Another machine may have started it, by a clock that is ahead.
func (s *Span) Finish(now int64, attrs []slog.Attr) {
	s.End = max(now, s.Start)
	for _, attr := range attrs {
		value := attr.Value.Resolve()
		switch typed := value.Any().(type) {
		case nil:
		case error:
			s.Error = typed.Error()
		case bool, int64, float64:
			s.set(attr.Key, typed)
		case uint64:
			if typed <= math.MaxInt64 {
				s.set(attr.Key, int64(typed))
			} else {
				s.set(attr.Key, value.String())
			}
		default:
			s.set(attr.Key, value.String())
		}
	}
}

// set keeps the keys unique, as OTLP requires. The flow ID has its key on every span.
func (s *Span) set(key string, value any) {
	if key != FlowKey {
		s.Attrs = append(slices.DeleteFunc(s.Attrs, func(attr Attr) bool { return attr.Key == key }), Attr{key, value})
	}
}
