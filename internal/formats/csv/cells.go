package csv

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// formulaMarks make a spreadsheet compute a cell that starts with one of them.
const formulaMarks = "=+-@＝＋－＠"

var (
	negativeNumber = regexp.MustCompile(`^-\d+(\.\d+)?([eE][-+]?\d+)?$`)
	decimalNumber  = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$`)
	commaNumber    = regexp.MustCompile(`^[-+]?\d*,\d+([eE][-+]?\d+)?$`)
	groupedNumber  = regexp.MustCompile(`^[-+]?\d{1,3}([.,'’_ \x{A0}\x{202F}]\d{2,3})*[.,'’_ \x{A0}\x{202F}]\d{3}([.,]\d+)?$`)
)

// disarm puts an apostrophe before text that a spreadsheet would take for a formula. Text that looks
// disarmed already gets one too, so that [rearm] is its exact inverse.
func disarm(text string) string {
	if looksLikeFormula(text) {
		return "'" + text
	}
	return text
}

func rearm(cell string) string {
	if text, found := strings.CutPrefix(cell, "'"); found && looksLikeFormula(text) {
		return text
	}
	return cell
}

func looksLikeFormula(text string) bool {
	text = strings.TrimLeft(text, "'")
	first, _ := utf8.DecodeRuneInString(strings.TrimLeftFunc(text, unicode.IsSpace))
	return strings.HasPrefix(text, "\t") || strings.HasPrefix(text, "\r") ||
		strings.ContainsRune(formulaMarks, first) && !negativeNumber.MatchString(text)
}

// appendCell quotes more than encoding/csv would: text with space at its end, which reading trims,
// and text with any delimiter, since a spreadsheet may assume another.
func appendCell(row []byte, text string, mustQuote bool) []byte {
	if !mustQuote && !strings.ContainsAny(text, delimiters+"\"\r\n") && strings.TrimSpace(text) == text {
		return append(row, text...)
	}
	return append(append(append(row, quote), strings.ReplaceAll(text, `"`, `""`)...), quote)
}

func normalizeBool(cell string) (string, error) {
	switch strings.ToLower(cell) {
	case "true", "t", "yes", "y", "1":
		return "true", nil
	case "false", "f", "no", "n", "0":
		return "false", nil
	}
	return "", fmt.Errorf("got %s, want true, false, yes, no, 1 or 0", shown(cell))
}

// normalizeNumber passes only decimal numbers, where strconv would also read "nan" or "0x1p3".
func (o *Options) normalizeNumber(cell string, kind cellKind) (string, error) {
	number := cell
	if rest, found := strings.CutPrefix(cell, "−"); found {
		number = "-" + rest
	}
	if o.decimalComma {
		if strings.Contains(number, ".") {
			return "", fmt.Errorf("%s has a point, but %s.decimal_comma is set; save numbers without thousands separators", shown(cell), o.section)
		}
		number = strings.Replace(number, ",", ".", 1)
	}
	whole, fraction, _ := strings.Cut(number, ".")
	isPlain := isDigits(strings.TrimPrefix(whole, "-")) && (fraction == "" || isDigits(fraction))
	switch {
	case !isPlain && !decimalNumber.MatchString(number):
		return "", o.notNumber(cell)
	case kind == floatCell:
		return number, nil
	case len(fraction) == 3 && groupedNumber.MatchString(number) && !o.decimalComma:
		return "", fmt.Errorf("%s has a fraction or a thousands separator; save whole numbers with neither", shown(cell))
	case !isPlain && strings.ContainsAny(number, "eE"):
		return withoutExponent(number)
	case strings.Trim(fraction, "0") != "":
		return "", notWhole(cell)
	}
	if strings.Trim(whole, "+-") == "" && fraction != "" { // such as .0
		return "0", nil
	}
	return strings.TrimPrefix(whole, "+"), nil
}

// roundedFrom is where spreadsheets begin to save whole numbers with an exponent, and without their last digits.
const roundedFrom = 1e11

func withoutExponent(number string) (string, error) {
	value, _ := strconv.ParseFloat(number, 64)
	switch {
	case math.Abs(value) >= roundedFrom:
		return "", fmt.Errorf("%s may have lost digits in a spreadsheet; save the column as plain digits", shown(number))
	case value != math.Trunc(value):
		return "", notWhole(number)
	}
	return strconv.FormatInt(int64(value), 10), nil
}

func notWhole(cell string) error { return fmt.Errorf("got %s, want a whole number", shown(cell)) }

func (o *Options) notNumber(cell string) error {
	switch hasComma, isGrouped := commaNumber.MatchString(cell), groupedNumber.MatchString(cell); {
	case hasComma && isGrouped:
		return fmt.Errorf("%s has a decimal comma or a thousands separator; set %s.decimal_comma=true for the one, "+
			"or save the file without the other", shown(cell), o.section)
	case hasComma:
		return fmt.Errorf("%s has a decimal comma; set %s.decimal_comma=true", shown(cell), o.section)
	case isGrouped:
		return fmt.Errorf("%s has thousands separators; save the file without them", shown(cell))
	}
	return fmt.Errorf("got %s, want a number, or an empty cell for none", shown(cell))
}

func isDigits(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool { return r < '0' || r > '9' })
}
