package spec_test

import (
	"testing"

	"github.com/weirstream/weir/spec"
)

func TestBytes(t *testing.T) {
	for _, c := range []struct {
		text    string
		size    spec.Bytes
		printed string
	}{
		{"0", 0, "0B"},
		{"4096", 4096, "4KiB"},
		{"4097B", 4097, "4097B"},
		{"64KiB", 64 << 10, "64KiB"},
		{"256 mib", 256 << 20, "256MiB"},
		{"2GB", 2e9, "2GB"},
		{"1.5GiB", 3 << 29, "1536MiB"},
		{"9223372036854775807", 1<<63 - 1, "9223372036854775807B"},
	} {
		for _, text := range []string{c.text, c.printed} {
			var size spec.Bytes
			wantError(t, size.UnmarshalText([]byte(text)), "")
			wantEqual(t, size, c.size)
		}
		wantEqual(t, c.size.String(), c.printed)
	}
}

func TestBytesErrors(t *testing.T) {
	const want = "want a size such as 4096, 64KiB, 256MiB or 2GB"
	for text, advice := range map[string]string{
		"":        "",
		"MiB":     "",
		"1,5GB":   "",
		"4,096":   "; leave out the thousands separators",
		"-1KiB":   "; it must not be negative",
		"0.1KiB":  "; it is not a whole number of bytes, so use a smaller unit",
		"8192PiB": "; it must be less than 8192PiB",
	} {
		wantError(t, new(spec.Bytes).UnmarshalText([]byte(text)), want+advice)
	}
}
