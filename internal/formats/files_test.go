package formats_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/codec/protobuf"
	"github.com/weirstream/weir/spec"
)

var events = copying(codec.JSON[event]())

// inFolder makes a folder with files the working one.
func inFolder(t *testing.T, files map[string]string) {
	t.Chdir(t.TempDir())
	for name, content := range files {
		check(t, os.WriteFile(name, []byte(content), 0o600))
	}
}

func content(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(name)
	check(t, err)
	return string(data)
}

// run runs a pipeline from one file to another, with overrides written as for --set.
func run(t *testing.T, build func(*weir.Pipeline), config app.Config, from, to string, overrides ...string) error {
	config.Spec = new(spec.Spec)
	for _, override := range append([]string{"sources.in.from=" + from, "sinks.out.to=" + to, "sinks.dead-letters.to=letters", "runtime.tasks=1"}, overrides...) {
		path, value, _ := strings.Cut(override, "=")
		check(t, config.Spec.Set(path, value))
	}
	job, err := app.Start(t.Context(), "copy", build, config)
	if err != nil {
		return err
	}
	return job.Wait()
}

func packed(t *testing.T, text string) string {
	var archive strings.Builder
	w := gzip.NewWriter(&archive)
	_, err := w.Write([]byte(text))
	check(t, errors.Join(err, w.Close()))
	return archive.String()
}

func utf16(t *testing.T, text string) string {
	encoded, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	check(t, err)
	return encoded
}

func TestEachFileOfAGlobHasItsOwnForm(t *testing.T) {
	inFolder(t, map[string]string{
		"in1.csv":    "\uFEFFname,size,at\r\na,1,2001-02-03 17:05\r\nbad\r\n",
		"in2.CSV.GZ": packed(t, "Title\nSize;Name\n2;b"),
		"in3.tsv":    utf16(t, "size\tname\n3\té\n"),
		"in4.jsonl":  `{"name":"d","size":4}`,
	})
	check(t, run(t, events, app.Config{}, "in*", "out.TSV", "sources.in.time_zone=+01:00"))
	const none = "\t0001-01-01T00:00:00Z\n"
	equal(t, slices.Sorted(strings.Lines(content(t, "out.TSV"))),
		[]string{"a\t1\t2001-02-03T17:05:00+01:00\n", "b\t2" + none, "d\t4" + none, "name\tsize\tat\n", "é\t3" + none})
	wantError(t, errors.New(content(t, "letters")), `"file":"in1.csv","line":3`)
}

func TestTimeSettingsHoldForJSON(t *testing.T) {
	for _, c := range []struct {
		at, want  string
		overrides []string
	}{
		{`"2001-02-03 17:05"`, "2001-02-03T17:05:00+01:00", []string{"sources.in.time_zone=+01:00"}},
		{`"3/2/2001"`, "2001-02-03T00:00:00Z", []string{"sources.in.time_format=2/1/2006", "sources.in.codec=json"}},
		{`981216300.25`, "2001-02-03T16:05:00.25Z", []string{"sources.in.time_format=unix"}},
		{`"981216300000"`, "2001-02-03T16:05:00Z", []string{"sources.in.time_format=unix_ms"}},
		{`"2001-02-03T16:05:00Z"`, "2001-02-03T16:05:00Z", []string{"sources.in.time_format=unix", "sources.in.time_zone=+01:00"}},
	} {
		inFolder(t, map[string]string{"in": `{"at":` + c.at + `}`})
		check(t, run(t, events, app.Config{}, "in", "out", c.overrides...))
		equal(t, content(t, "out"), `{"name":"","size":0,"at":"`+c.want+`"}`+"\n")
	}
	inFolder(t, map[string]string{"in": `{"at":"01/02/2001"}`})
	wantError(t, run(t, events, app.Config{}, "in", "out"), "set sources.in.time_format to 2/1/2006 for the day")
}

func TestResumedRunKeepsBothHeaders(t *testing.T) {
	for name, pack := range map[string]func(string) string{
		"in.csv":    func(text string) string { return text },
		"in.csv.gz": func(text string) string { return packed(t, text) },
		"in.tsv":    func(text string) string { return utf16(t, text) },
	} {
		inFolder(t, nil)
		text := ""
		for _, step := range [][2]string{{"size;na", ""}, {"me\n", ""}, {"1;\"a\n", ""}, {"b\"\n2;c\n", "\"a\nb\",1,Z\nc,2,Z\n"}, {"3;d\nbad\n", "\"a\nb\",1,Z\nc,2,Z\nd,3,Z\n"}} {
			text += step[0]
			check(t, os.WriteFile(name, []byte(pack(text)), 0o600))
			check(t, run(t, events, app.Config{State: "state", Until: app.UntilCaughtUp}, name, "out.csv"))
			equal(t, strings.ReplaceAll(content(t, "out.csv"), "0001-01-01T00:00:00", ""), "name,size,at\n"+step[1])
		}
		wantError(t, errors.New(content(t, "letters")), `"line":6`)
	}
}

func TestArrayIsReadAsItsElementsFromAnyPosition(t *testing.T) {
	const a, b = `{"name":"a","size":1}` + "\n", `{"name":"b],","size":0}` + "\n"
	for name, pack := range map[string]func(string) string{
		"in.json":    func(text string) string { return text },
		"in.json.gz": func(text string) string { return packed(t, "\uFEFF"+text) },
	} {
		inFolder(t, nil)
		text := ""
		for _, step := range [][2]string{{"\n[\n", ""}, {"  {\n    \"name\": \"a\",\n    \"size\": 1\n  },\n  {\"name\":\"b],", a}, {"\"}, 7\n]\n", a + b}} {
			text += step[0]
			check(t, os.WriteFile(name, []byte(pack(text)), 0o600))
			check(t, run(t, events, app.Config{State: "state", Until: app.UntilCaughtUp}, name, "out"))
			equal(t, content(t, "out"), step[1])
		}
		for range 2 { // to complete, and to find that it is
			check(t, run(t, events, app.Config{State: "state"}, name, "out"))
		}
		equal(t, content(t, "out"), a+b)
		wantError(t, errors.New(content(t, "letters")), `"line":3`)
	}
}

func TestEachOfManyFollowedArchivesIsReadToItsEnd(t *testing.T) {
	const files, many, line = 130, 50_000, `{"name":"a","size":0}` + "\n"
	archives, archive := map[string]string{}, packed(t, line)
	for i := range files {
		archives[strconv.Itoa(i)+".gz"] = archive
	}
	archives["long.gz"] = packed(t, strings.Repeat(line, many)) // one read of the file takes in several rounds' records
	inFolder(t, archives)
	check(t, run(t, events, app.Config{State: "state", Until: app.UntilCaughtUp}, "*.gz", "out"))
	equal(t, strings.Count(content(t, "out"), line), files+many)
}

func TestOnlyRecordsThatCannotBeArraysAreElements(t *testing.T) {
	inFolder(t, map[string]string{"in": "[1,2]\n[3]\n"})
	check(t, run(t, copying(codec.JSON[[]int]()), app.Config{}, "in", "lists"))
	equal(t, content(t, "lists"), "[1,2]\n[3]\n")
	check(t, run(t, copying(codec.JSON[int]()), app.Config{}, "in", "numbers"))
	equal(t, content(t, "numbers"), "1\n2\n3\n")
}

func TestWideTextWithNoMarkIsRefused(t *testing.T) {
	inFolder(t, map[string]string{"little": utf16(t, "a\n")[2:], "big": "\x00a\x00\n", "utf32": "\xFF\xFE\x00\x00a\x00\x00\x00", "in.csv": utf16(t, "name,size\n")[2:]})
	for _, name := range []string{"little", "big", "utf32", "in.csv"} {
		wantError(t, run(t, copying(codec.Text()), app.Config{}, name, "out"), "save it as UTF-8")
		wantError(t, run(t, events, app.Config{Overwrite: true}, name, "out"), "save it as UTF-8")
	}
	check(t, run(t, copying(codec.Bytes()), app.Config{}, "big", "as-bytes"))
	check(t, run(t, copying(codec.Text()), app.Config{}, "big", "allowed", "sources.in.allow_undecodable=true"))
}

func TestHeaderLeftByACrashBeforeTheFirstCommitIsNotForeign(t *testing.T) {
	inFolder(t, map[string]string{"in": "", "out.csv": "name,si"})
	check(t, run(t, events, app.Config{State: "state"}, "in", "out.csv"))
	equal(t, content(t, "out.csv"), "name,size,at\n")
}

func TestStandardStreamsTakeACodec(t *testing.T) {
	inFolder(t, nil)
	var out bytes.Buffer
	config := app.Config{Stdin: strings.NewReader("at,size,name\n3/2/2001,1,a"), Stdout: &out}
	check(t, run(t, events, config, "-", "-", "sources.in.codec=csv", "sources.in.time_format=2/1/2006", "sinks.out.codec=csv"))
	equal(t, out.String(), "name,size,at\na,1,2001-02-03T00:00:00Z\n")
}

func TestWhatEachCodecWritesToAFileItReadsBack(t *testing.T) {
	const lines = `{"name":"a;\n\"b\r\n","size":10}` + "\n" + `{"name":"","size":-0.5,"at":"2001-02-03T04:05:06Z"}` + "\n"
	for _, name := range []string{"json", "cbor", "csv", "tsv", "yson", "yson-binary"} {
		inFolder(t, map[string]string{"in": lines})
		check(t, run(t, events, app.Config{}, "in", "middle.csv", "sinks.out.codec="+name))
		check(t, run(t, events, app.Config{}, "middle.csv", "out", "sources.in.codec="+name, "sinks.out.codec=json"))
		equal(t, content(t, "out"), lines)
	}
}

func TestProtobufFilesAreLengthDelimited(t *testing.T) {
	var want bytes.Buffer
	for _, text := range []string{"a\nb", "", strings.Repeat("x", 300)} {
		_, err := protodelim.MarshalTo(&want, wrapperspb.String(text))
		check(t, err)
	}
	inFolder(t, map[string]string{"in": want.String(), "cut": want.String()[:50]})
	inCode := copying(protobuf.Codec[*wrapperspb.StringValue]())
	check(t, run(t, inCode, app.Config{}, "in", "by-code"))
	check(t, run(t, copying(codec.JSON[*wrapperspb.StringValue]()), app.Config{}, "in", "by-spec", "sources.in.codec=protobuf", "sinks.out.codec=protobuf"))
	equal(t, content(t, "by-code"), want.String())
	equal(t, content(t, "by-spec"), want.String())
	wantError(t, run(t, inCode, app.Config{}, "cut", "out"), "cannot read cut: record 3, which starts at byte 7: it is cut short")
}

func TestTextCodecReadsACSVFileAsLines(t *testing.T) {
	inFolder(t, map[string]string{"in.csv": "a,b\n\"1\n"})
	check(t, run(t, copying(codec.Text()), app.Config{}, "in.csv", "out.csv"))
	equal(t, content(t, "out.csv"), "a,b\n\"1\n")
}

func TestMistakesAreFoundBeforeAnythingIsWritten(t *testing.T) {
	nested := copying(codec.JSON[struct{ Tags []string }]())
	for _, c := range []struct {
		build                    func(*weir.Pipeline)
		from, to, override, want string
	}{
		{nested, "in.csv", "out", "id=x", "field Tags has type []string"},
		{nested, "in*", "out", "id=x", "set sources.in.codec=json"},
		{nested, "in", "out.csv", "id=x", "set sinks.out.codec=json"},
		{nested, "in", "out", "sinks.out.codec=tsv", "sinks.out.codec: csv: "},
		{events, "in", "out", "sources.in.codec=xml", `sources.in.codec: there is no codec "xml"`},
		{events, "in.csv", "out", "sources.in.time_zone=Nowhere", "sources.in.time_zone: "},
		{copying(codec.Text()), "in.csv", "out", "sources.in.time_zone=UTC", "are for JSON, CSV and TSV"},
		{copying(codec.Text()), "in.csv", "out", "sources.in.decimal_comma=true", "is for CSV and TSV"},
		{events, "in", "out", "sinks.dead-letters.codec=cbor", "dead letters are always JSON"},
		{events, "in", "out", "sinks.dead-letters.to=bad.csv", "dead letters are always JSON"},
	} {
		inFolder(t, map[string]string{"in": "", "in.csv": ""})
		wantError(t, run(t, c.build, app.Config{}, c.from, c.to, c.override), c.want)
		files, err := os.ReadDir(".")
		check(t, err)
		equal(t, len(files), 2)
	}
}
