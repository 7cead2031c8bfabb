// Package secret takes passwords and the like out of text that is shown to others.
package secret

import (
	"cmp"
	"fmt"
	"net/url"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/weirstream/weir/spec"
)

const (
	hidden = "(hidden)"
	words  = `passw(?:or)?d|pwd|secret|token|credentials?|signature|authorization|(?:api|access|private)[_-]?key`
	// A value shorter than this is too likely to be part of something else, unless it is known to be a secret.
	shortest = 6
)

var (
	secretName = regexp.MustCompile(`(?i)(?:` + words + `|^pass|^key|^auth)$`)
	// In each of these the secret is the second group.
	inURL      = regexp.MustCompile(`(://[^\s/:@]*:)([^\s/]*)(@)`)
	inSettings = regexp.MustCompile(`(?i)((?:` + words + `|[?&](?:key|sig))=)('[^']*'|[^\s&"']+)()`)
	inHeader   = regexp.MustCompile(`(\bBearer |(?i:authorization: *)Basic )([\w.~+/=-]{8,})()`)
	patterns   = []*regexp.Regexp{inURL, inSettings, inHeader}
	cutInURL   = regexp.MustCompile(`(://[^\s/:@]*:)[^\s/@]*$`)
)

// A Filter knows the secrets of one run.
type Filter struct {
	// known are surely secrets, and possible are the other values that the user's code is given.
	known, possible []string
	passwordFile    string
}

// NewFilter finds the secrets in a spec, and takes some more.
func NewFilter(settings *spec.Spec, more ...string) *Filter {
	f := &Filter{known: more, passwordFile: settings.Kafka.SASL.PasswordFile}
	f.find(reflect.ValueOf(settings), place{})
	return f
}

// A place is where a value lies in a spec.
type place struct {
	isSecret, isUsers bool
	depth             int
}

func (p place) under(name string) place {
	p.isSecret = p.isSecret || p.isUsers && secretName.MatchString(name)
	return p
}

func (f *Filter) find(v reflect.Value, at place) {
	const deepest = 32 // a Go value may be a cycle
	if at.depth++; !v.IsValid() || at.depth > deepest {
		return
	}
	at.isSecret = at.isSecret || v.Type() == reflect.TypeFor[spec.Secret]()
	at.isUsers = at.isUsers || v.Type() == reflect.TypeFor[spec.Values]()
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		f.find(v.Elem(), at)
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				f.find(value, at.under(field.Name))
			}
		}
	case reflect.Map:
		for key, value := range v.Seq2() {
			f.find(value, at.under(fmt.Sprint(key)))
		}
	case reflect.Slice, reflect.Array:
		if v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8 {
			f.add(string(v.Bytes()), at)
			return
		}
		for _, element := range v.Seq2() {
			f.find(element, at)
		}
	case reflect.String:
		f.add(v.String(), at)
	default:
		if text := fmt.Sprint(v); at.isSecret && len(text) >= shortest {
			f.add(text, at)
		}
	}
}

func (f *Filter) add(text string, at place) {
	if at.isSecret {
		f.known = append(f.known, text)
	} else if at.isUsers && len(text) >= shortest {
		f.possible = append(f.possible, text)
	}
	for _, pattern := range patterns {
		for _, match := range pattern.FindAllStringSubmatch(text, -1) {
			decoded, _ := url.PathUnescape(match[2])
			f.known = append(f.known, strings.Trim(match[2], "'"), decoded)
		}
	}
}

// Content hides, in a record or in state, what is surely a secret or has the form of one.
func (f *Filter) Content(text string) string { return hide(text, f.known) }

// Start is [Filter.Content] for text that has been cut, perhaps within a secret. It leaves out an
// end that may be the start of one.
func (f *Filter) Start(text string) string {
	text = cutInURL.ReplaceAllString(f.Content(text), "${1}")
	end := len(text)
	for _, form := range formsOf(f.known) {
		for n := min(len(form), len(text)); len(text)-n < end; n-- {
			if strings.HasSuffix(text, form[:n]) {
				end = len(text) - n
			}
		}
	}
	return text[:end]
}

// Error also hides the values of all parameters and resources, since an error may quote any of them.
func (f *Filter) Error(text string) string {
	secrets := slices.Concat(f.known, f.possible)
	if f.passwordFile != "" { // it may be rotated at any time
		password, _ := os.ReadFile(f.passwordFile) // one that cannot be read is in no error
		secrets = append(secrets, strings.TrimSpace(string(password)))
	}
	return hide(text, secrets)
}

// formsOf returns the ways in which secrets may be spelled.
func formsOf(secrets []string) (forms []string) {
	for _, secret := range secrets {
		if quoted := strconv.Quote(secret); secret != "" {
			forms = append(forms, secret, quoted[1:len(quoted)-1], url.QueryEscape(secret))
		}
	}
	return forms
}

func hide(text string, secrets []string) string {
	forms := formsOf(secrets)
	// The longest come first, or one that starts with another would show its end.
	slices.SortFunc(forms, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, form := range forms {
		pairs = append(pairs, form, hidden)
	}
	text = strings.NewReplacer(pairs...).Replace(text)
	for _, pattern := range patterns {
		text = pattern.ReplaceAllString(text, "${1}"+hidden+"${3}")
	}
	return text
}
