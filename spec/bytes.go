package spec

import (
	"errors"
	"math/big"
	"strconv"
	"strings"
	"unicode"
)

// Bytes is a size. In a spec it is written as 4096, 64KiB, 256MiB or 2GB. KiB, MiB, GiB, TiB and
// PiB are powers of 1024; KB, MB, GB, TB and PB are powers of 1000.
type Bytes int64

const wantSize = "a size such as 4096, 64KiB, 256MiB or 2GB"

// sizeUnits is in falling order.
var sizeUnits = []struct {
	name string
	size Bytes
}{
	{"PiB", 1 << 50}, {"PB", 1e15},
	{"TiB", 1 << 40}, {"TB", 1e12},
	{"GiB", 1 << 30}, {"GB", 1e9},
	{"MiB", 1 << 20}, {"MB", 1e6},
	{"KiB", 1 << 10}, {"KB", 1e3},
	{"B", 1},
}

// String returns the size in the greatest unit that keeps it exact.
func (b Bytes) String() string {
	for _, unit := range sizeUnits {
		if b != 0 && b%unit.size == 0 {
			return strconv.FormatInt(int64(b/unit.size), 10) + unit.name
		}
	}
	return "0B"
}

// MarshalText writes the size as [Bytes.String] does.
func (b Bytes) MarshalText() ([]byte, error) { return []byte(b.String()), nil }

// UnmarshalText reads a size as a spec gives it.
func (b *Bytes) UnmarshalText(text []byte) error {
	size, err := parseSize(string(text))
	if err != nil {
		return errors.New(strings.TrimSuffix("want "+wantSize+"; "+err.Error(), "; "))
	}
	*b = size
	return nil
}

func parseSize(text string) (Bytes, error) {
	text = strings.TrimSpace(text)
	if groupedNumber.MatchString(text) {
		return 0, errGrouped
	}
	digits := strings.TrimRightFunc(text, unicode.IsLetter)
	unit := unitSize(text[len(digits):])
	digits = strings.TrimSpace(digits)
	if !decimalNumber.MatchString(digits) {
		return 0, errMalformed
	}
	size := exactNumber(digits)
	switch {
	case size == nil:
		return 0, errMalformed
	case unit == 0:
		return 0, advice("the units are B, KiB, MiB, GiB, TiB (steps of 1024) and KB, MB, GB, TB (steps of 1000)")
	case size.Sign() < 0:
		return 0, advice("it must not be negative")
	case !size.Mul(size, big.NewRat(int64(unit), 1)).IsInt():
		return 0, advice("it is not a whole number of bytes, so use a smaller unit")
	case !size.Num().IsInt64():
		return 0, advice("it must be less than 8192PiB")
	}
	return Bytes(size.Num().Int64()), nil
}

// unitSize returns 0 for an unknown unit. That includes K, M and G, on which tools disagree.
func unitSize(name string) Bytes {
	if name == "" {
		return 1
	}
	for _, unit := range sizeUnits {
		if strings.EqualFold(name, unit.name) {
			return unit.size
		}
	}
	return 0
}
