package weir_test

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/codec/yson"
	"github.com/weirstream/weir/weirtest"
)

// The versions of a state are a number, its digits, and a struct of those.
type digits struct{ Text string }

var (
	toText   = weir.Migrate(1, strconv.Itoa)
	toDigits = weir.Migrate(2, func(text string) digits { return digits{text} })

	keptNumber = weir.NewValue[int]("kept")
	version1   = keeping(keptNumber, func(n *int) { *n++ })
	version2   = keeping(weir.NewValue[string]("kept").WithVersion(2, toText), func(s *string) { *s += "b" })
)

func version3(migrations ...weir.Migration) func(*weir.Pipeline) {
	return keeping(weir.NewValue[digits]("kept").WithVersion(3, migrations...), func(d *digits) { d.Text += "c" })
}

func TestValuesOfEveryEarlierVersionAreMigratedOnceWhicheverCommitFails(t *testing.T) {
	atEveryCommit(t, func(t *testing.T) *weirtest.Runner {
		return weirtest.Start(t, version1, weirtest.Set("runtime.epoch_records", 1))
	}, func(t *testing.T, r *weirtest.Runner) {
		weirtest.Send(r, events, withKeys("xxy")...)
		r.Upgrade(version2)
		weirtest.Send(r, events, withKeys("y")...)
		r.Upgrade(version3(toDigits, toText), weirtest.Set("runtime.tasks", 2))
		weirtest.Send(r, events, withKeys("xyzx")...)
		weirtest.Output(r, lines).InOrder("1", "2", "1", "1b", "{Text:2c}", "{Text:1bc}", "{Text:c}", "{Text:2cc}")
	})
}

func TestVersion3ReadsVersion1AndTheReverseIsRefused(t *testing.T) {
	r := weirtest.Start(t, version1, weirtest.AllowFailures())
	weirtest.Send(r, events, event{})
	r.Upgrade(version3(toText, toDigits))
	weirtest.Send(r, events, event{})
	weirtest.Output(r, lines).InOrder("1", "{Text:1c}")
	r.Upgrade(version1)
	wantError(t, r.Err(), `state "kept" of step "step"`, "it has version 3, and the pipeline knows only version 1: run the newer pipeline")
}

func TestAMigrationThatIsMissingOrWouldMisreadRefusesTheStart(t *testing.T) {
	for want, build := range map[string]func(*weir.Pipeline){
		"may have values of version 1, which the pipeline cannot migrate": version3(toDigits),
		"its migration from version 1 does not fit what was stored":       version3(weir.Migrate(1, strconv.FormatBool), toDigits),
		"its codec has changed from cbor to json":                         version3(weir.MigrateWith(1, codec.JSON[int](), strconv.Itoa), toDigits),
	} {
		r := weirtest.Start(t, version1, weirtest.AllowFailures())
		weirtest.Send(r, events, withKeys("xy")...)
		r.Upgrade(version2)
		weirtest.Send(r, events, withKeys("y")...)
		r.Upgrade(build)
		wantError(t, r.Err(), want)
		r.Upgrade(version2)
		weirtest.Send(r, events, withKeys("x")...)
		weirtest.Output(r, lines).InOrder("1", "1", "1b", "1b")
	}
}

func TestAStoreThatNeverHadAVersionNeedsNoMigrationFromIt(t *testing.T) {
	r := weirtest.Start(t, version2)
	weirtest.Send(r, events, event{})
	r.Upgrade(version3(toDigits))
	weirtest.Send(r, events, event{})
	weirtest.Output(r, lines).InOrder("b", "{Text:bc}")
}

func TestListsAndMapsMigrateEachElementAndKeepItsTTL(t *testing.T) {
	oldList, oldMap := weir.NewList[int]("list").WithTTL(time.Hour), weir.NewMap[int, int]("map").WithTTL(time.Hour)
	list := weir.NewList[string]("list").WithVersion(2, toText).WithTTL(time.Hour)
	byNumber := weir.NewMap[int, string]("map").WithTTL(time.Hour).WithVersion(2, toText)
	r := weirtest.Start(t, processing(func(c *eventContext, e event) error {
		oldList.Append(c, e.Second)
		oldMap.Set(c, e.Second, -e.Second)
		return nil
	}, weir.Uses(oldList, oldMap)))
	weirtest.Send(r, events, event{Second: 1}, event{Second: 2})
	r.Advance(30 * time.Minute)
	r.Upgrade(processing(func(c *eventContext, e event) error {
		list.Append(c, e.Says)
		*byNumber.Mut(c, 2) += e.Says
		c.Emit(fmt.Sprintf("%q %v", slices.Collect(list.All(c)), maps.Collect(byNumber.All(c))))
		return nil
	}, weir.Uses(list, byNumber)))
	weirtest.Send(r, events, event{Says: "x"})
	r.Advance(30 * time.Minute)
	r.Crash()
	weirtest.Send(r, events, event{Says: "y"})
	weirtest.Output(r, lines).InOrder(`["1" "2" "x"] map[1:-1 2:-2x]`, `["x" "y"] map[2:-2xy]`)
}

func TestAMigrationThatPanicsNamesItsKeyAndLosesNothing(t *testing.T) {
	r := weirtest.Start(t, version1, weirtest.AllowFailures())
	weirtest.Send(r, events, withKeys("x")...)
	r.Upgrade(version3(weir.Migrate(1, func(int) string { panic("a bug") }), toDigits))
	weirtest.Send(r, events, withKeys("x")...)
	wantError(t, r.Err(), `step "step", key "x"`, "migrate_test.go", "a bug")
	r.Upgrade(version3(toText, toDigits))
	weirtest.Output(r, lines).InOrder("1", "{Text:1c}")
}

func TestMigrationsThatDoNotChainAreWiringMistakes(t *testing.T) {
	for want, build := range map[string]func(*weir.Pipeline){
		"of version 3 with a migration from version 1, where it needs one from each version in turn, up to 2": version3(toText),
		"of version 3 with a migration from version 2, where it needs":                                        version3(toDigits, toDigits),
		"whose migration from version 2 gives string, but version 3 is weir_test.digits":                      version3(weir.Migrate(2, strconv.Itoa)),
		"with a migration that has no function":                                                               version3(weir.Migrate[string, digits](2, nil)),
		"with a version below 1":                                                                              keeping(keptNumber.WithVersion(0), nil),
	} {
		wantError(t, wiringError(build), `step "step" has state "kept" `+want)
	}
}

func TestTheSpecChoosesAStatesCodecAndAMigrationChangesIt(t *testing.T) {
	const key = "steps.step.state.kept.codec"
	r := weirtest.Start(t, version1, weirtest.Set(key, "json"), weirtest.AllowFailures())
	weirtest.Send(r, events, event{})
	r.Crash()
	weirtest.Send(r, events, event{})
	r.Upgrade(version1, weirtest.Set(key, "cbor"))
	wantError(t, r.Err(), "its codec has changed from json to cbor")

	unchanged := func(n int) int { return n }
	r.Upgrade(keeping(keptNumber.WithVersion(2, weir.MigrateWith(1, codec.JSON[int](), unchanged)), func(n *int) { *n++ }))
	weirtest.Send(r, events, event{})
	weirtest.Output(r, lines).InOrder("1", "2", "3")
}

func TestACodecThatAStateCannotHaveIsRefused(t *testing.T) {
	for setting, want := range map[string]string{
		"kept.codec=xml":  `steps.step.state.kept.codec: there is no codec "xml"`,
		"kept.codec=csv":  "csv needs a header",
		"kepd.codec=json": `steps.step.state.kepd.codec: the step has no such state: it has ["kept"]`,
	} {
		wantError(t, specError(version1, "", "steps.step.state."+setting), want)
	}
}

func TestYSONStateIsReadBackAsItWasSet(t *testing.T) {
	type wordCount struct {
		Word  string `yson:"word"`
		Count int    `yson:"count"`
	}
	for _, c := range []codec.Codec[wordCount]{yson.Text[wordCount](), yson.Binary[wordCount]()} {
		words := weir.NewValue[wordCount]("word-state").WithCodec(c)
		h := weirtest.Func(t, func(c *weir.Context[string, weir.None], word string) error {
			words.Set(c, wordCount{word, 1})
			return nil
		}, weirtest.Uses(words))
		h.Process("test-key", "hello")
		h.Restart()
		got, _ := words.Get(h.State("test-key"))
		wantEqual(t, "the state", got, wordCount{"hello", 1})
	}
}
