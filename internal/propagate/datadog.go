package propagate

import (
	"encoding/binary"
	"encoding/hex"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel/propagation"

	"github.com/weirstream/weir/internal/span"
)

// Datadog's headers have the low half of the trace ID in decimal, and the high half as a tag.
const (
	datadogTrace    = "x-datadog-trace-id"
	datadogParent   = "x-datadog-parent-id"
	datadogPriority = "x-datadog-sampling-priority"
	datadogTags     = "x-datadog-tags"
	highHalfTag     = "_dd.p.tid="
)

func readDatadog(headers propagation.TextMapCarrier) (ref span.Ref, isSampled, isDecided bool) {
	number := func(name string) uint64 {
		if n, err := strconv.ParseUint(headers.Get(name), 10, 64); err == nil {
			return n
		}
		return 0
	}
	if headers.Get(datadogTrace) == "" {
		return ref, false, false
	}
	low, parent := number(datadogTrace), number(datadogParent)
	if low == 0 || parent == 0 {
		return ref, false, false
	}
	binary.BigEndian.PutUint64(ref.Trace[8:], low)
	binary.BigEndian.PutUint64(ref.ID[:], parent)
	for tag := range strings.SplitSeq(headers.Get(datadogTags), ",") {
		digits, isHighHalf := strings.CutPrefix(strings.TrimSpace(tag), highHalfTag)
		if high, err := hex.DecodeString(digits); isHighHalf && err == nil && len(high) == 8 {
			copy(ref.Trace[:], high)
		}
	}
	priority, err := strconv.Atoi(headers.Get(datadogPriority))
	return ref, err == nil && priority > 0, err == nil
}

func writeDatadog(c span.Context, set func(name, value string)) {
	priority := "0"
	if c.IsSampled {
		priority = "1"
	}
	set(datadogTrace, strconv.FormatUint(c.Trace.Low(), 10))
	set(datadogParent, strconv.FormatUint(binary.BigEndian.Uint64(c.ID[:]), 10))
	if set(datadogPriority, priority); binary.BigEndian.Uint64(c.Trace[:]) != 0 {
		set(datadogTags, highHalfTag+hex.EncodeToString(c.Trace[:8]))
	}
}
