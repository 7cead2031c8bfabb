package secret_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/weirstream/weir/internal/secret"
	"github.com/weirstream/weir/spec"
)

func TestWhatIsHidden(t *testing.T) {
	file := filepath.Join(t.TempDir(), "password")
	if err := os.WriteFile(file, []byte("from-file\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	f := secret.NewFilter(&spec.Spec{
		Sinks: map[string]spec.Sink{"tokens": {To: "postgres://ann:p%40ss@db/x?table=t"}, "secret": {To: "out.jsonl"}},
		Steps: map[string]spec.Step{"step": {
			State:  map[string]spec.State{"rows": {Table: "postgres://db/x?password=in-query&table=t"}},
			Params: spec.Values{"api_key": `a"b`, "region": "europe-west", "nested": map[string]any{"Password": 20260131}},
		}},
		Resources: map[string]spec.Values{"pager": {"hook": "https://hooks.example/T0/B1", "login": struct{ Pin spec.Secret }{"x9z"}}},
		Kafka:     spec.Kafka{SASL: spec.SASL{Password: "kafka-word", PasswordFile: file}},
	}, "the-token", "")

	for text, want := range map[string][2]string{
		"as ann, with p@ss or p%40ss":          {"as ann, with (hidden) or (hidden)"},
		"in-query kafka-word the-token x9z":    {"(hidden) (hidden) (hidden) (hidden)"},
		`a"b, quoted "a\"b", and 20260131`:     {`(hidden), quoted "(hidden)", and (hidden)`},
		"at db://bob:un@known@host:5/x":        {"at db://bob:(hidden)@host:5/x"},
		"host=db password='a b' user=ann":      {"host=db password=(hidden) user=ann"},
		"GET /x?access_token=abc&key=d&page=2": {"GET /x?access_token=(hidden)&key=(hidden)&page=2"},
		"Authorization: Bearer abc.def.ghi":    {"Authorization: Bearer (hidden)"},
		"out.jsonl at http://host:80/a@b":      {"out.jsonl at http://host:80/a@b"},

		// An error hides more than content does.
		"europe-west https://hooks.example/T0/B1 from-file": {"europe-west https://hooks.example/T0/B1 from-file", "(hidden) (hidden) (hidden)"},
	} {
		if want[1] == "" {
			want[1] = want[0]
		}
		if got := [2]string{f.Content(text), f.Error(text)}; got != want {
			t.Errorf("%s\n got %q\nwant %q", text, got, want)
		}
	}
}

func TestWhatIsCutEndsInNoPartOfASecret(t *testing.T) {
	f := secret.NewFilter(new(spec.Spec), "the-token", "no-token")
	for text, want := range map[string]string{
		"the-token, the-to": "(hidden), ", "a no-t": "a ", "db://bob:unkn": "db://bob:", "db://bob:a@ho": "db://bob:(hidden)@ho", "": "",
	} {
		if got := f.Start(text); got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}
