package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/deadletter"
)

func TestWorkersCatchUpThroughShufflesAndCallsAndALaterRunGoesOn(t *testing.T) {
	echo := weir.NewResource("echo", func(context.Context, struct{}) (time.Duration, error) { return time.Millisecond, nil })
	d := deploy(t, 3, func(p *weir.Pipeline) {
		called := weir.Call("call", weir.KeyBy(weir.Read(p, in), strings.ToUpper), echo, func(delay time.Duration, _ context.Context, record string) (string, error) {
			time.Sleep(delay)
			return record, nil
		})
		weir.ProcessFunc("count", weir.KeyBy(called, keyOf), count, weir.Uses(seen)).To(out)
	})
	var sent []string
	for _, workers := range []int{3, 2} {
		for partition := range 3 {
			d.ProduceValues(d.in, partition, manyKeys(200, 50)...)
			sent = append(sent, manyKeys(200, 50)...)
		}
		d.run(workers, app.UntilCaughtUp)
		wantCounts(t, d.output(), sent)
	}
}

func TestAJoinGivesTheSameOnOnePartitionAndOnThree(t *testing.T) {
	t.Parallel()
	for _, partitions := range []int{1, 3} {
		for _, isBroadcast := range []bool{false, true} {
			t.Run(fmt.Sprint(partitions, " broadcast ", isBroadcast), func(t *testing.T) {
				d := deploy(t, partitions, func(p *weir.Pipeline) {
					table := weir.NewTable("names", weir.KeyBy(weir.Read(p, rows), keyOf))
					if isBroadcast {
						table = table.Broadcast()
					}
					weir.Join("join", byKey(p), table, func(record, row string) string { return record + " " + row }).To(out)
				})
				table := d.Topic("rows", partitions)
				d.settings = append(d.settings, "sources.rows.from=kafka:"+table)
				var want []string
				for i, key := range manyKeys(12, 12) {
					d.ProduceValues(table, i%partitions, key+":old", key+":new")
					d.ProduceValues(d.in, (i+1)%partitions, key, "stranger")
					want = append(want, key+" "+key+":new")
				}
				d.run(2, app.UntilCaughtUp)
				wantAnyOrder(t, d.output(), want...)
			})
		}
	}
}

func TestThePipelinesOwnTopicsAreMadeWithTheRightPartitionsAndPolicies(t *testing.T) {
	d := deploy(t, 4, counting, "runtime.tasks=0")
	must(t, d.start(app.UntilStopped).Stop())
	got := map[string]string{}
	for _, topic := range []string{d.names.Shuffle, d.names.State, d.names.Control, d.names.DeadLetters} {
		described, err := d.Admin.DescribeTopicConfigs(t.Context(), topic)
		must(t, err)
		settings := map[string]string{}
		for _, setting := range described[0].Configs {
			settings[setting.Key] = setting.MaybeValue()
		}
		got[topic] = fmt.Sprint(len(d.Ends(topic)), " ", settings["cleanup.policy"], " ", settings["retention.ms"])
	}
	wantEqual(t, "the topics", got, map[string]string{
		d.names.Shuffle: "8 delete -1", d.names.State: "8 compact -1", d.names.Control: "1 compact -1", d.names.DeadLetters: "1 delete -1",
	})
}

func TestASourceStartsOnceAtTheNewestOrAtATime(t *testing.T) {
	t.Parallel()
	for start, want := range map[string][]string{"newest": {"after"}, "2024-01-01T12:30:00Z": {"one", "after"}} {
		t.Run(start, func(t *testing.T) {
			d := deploy(t, 1, copying, "sources.in.start="+start)
			d.Produce(d.in, &kgo.Record{Value: []byte("noon"), Timestamp: noon}, &kgo.Record{Value: []byte("one"), Timestamp: noon.Add(time.Hour)})
			must(t, d.start(app.UntilStopped).Stop())
			d.ProduceValues(d.in, 0, "after")
			d.run(1, app.UntilCaughtUp)
			wantEqual(t, "the output", d.output(), want)
		})
	}
}

func TestKeysHeadersTimesAndTombstonesPassThroughAShuffle(t *testing.T) {
	d := deploy(t, 1, func(p *weir.Pipeline) {
		source := in.WithKey(func(value *string, key string) { *value = key + ":" + *value }).WithTombstones(func(string) string { return "" })
		sink := out.WithKey(keyOf).WithTombstones(func(record string) bool { return strings.HasSuffix(record, ":") })
		weir.ProcessFunc("pass", weir.KeyBy(weir.Read(p, source, weir.RecordTime[string]()), keyOf), func(c *wordContext, record string) error {
			if c.Origin().Key != c.Key() {
				c.Reject("its origin has another key")
			}
			c.Emit(record)
			return nil
		}).To(sink)
	})
	a, b := d.start(app.UntilStopped), d.start(app.UntilStopped)
	d.eventually("both have shares", func() bool { return len(a.Status().Shares) > 0 && len(b.Status().Shares) > 0 })
	describe := func(r *kgo.Record) string {
		return fmt.Sprintf("%s %s %t %s %s", r.Key, r.Value, r.Value == nil, r.Timestamp.UTC(), r.Headers)
	}
	var want, got []string
	for share := range 3 {
		key := []byte(keyIn(share, 3))
		write := kgo.Record{Key: key, Value: []byte("v"), Timestamp: noon, Headers: []kgo.RecordHeader{{Key: "h", Value: key}}}
		remove := kgo.Record{Key: key, Timestamp: noon.Add(time.Millisecond)}
		d.Produce(d.in, new(write), new(remove))
		write.Value = []byte(string(key) + ":v")
		want = append(want, describe(&write), describe(&remove))
	}
	d.eventually("all is written", func() bool { return len(d.output()) >= len(want) })
	for _, record := range d.Read(d.out) {
		got = append(got, describe(record))
	}
	wantAnyOrder(t, got, want...)
	wantEqual(t, "the dead letters", d.letters(d.names.DeadLetters), nil)
}

func TestATimeThatATopicWouldNotKeepTravelsInAHeader(t *testing.T) {
	d := deploy(t, 1, func(p *weir.Pipeline) { weir.Read(p, in, weir.RecordTime[string]()).To(out) })
	last, brief := d.out, d.Topic("brief", 1, "retention.ms=3600000")
	d.Produce(d.in, &kgo.Record{Value: []byte("old"), Timestamp: noon})
	d.out = brief
	d.run(1, app.UntilEnd)
	record := d.Read(brief)[0]
	wantEqual(t, "the headers", record.Headers, []kgo.RecordHeader{{Key: "weir-time", Value: []byte("2024-01-01T12:00:00Z")}})
	if !record.Timestamp.After(noon) {
		t.Errorf("the record's own time is %v", record.Timestamp)
	}

	d.in, d.out, d.names.Group = brief, last, d.Name("next")
	d.run(1, app.UntilEnd)
	record = d.Read(last)[0]
	wantEqual(t, "the time that the next pipeline read", record.Timestamp.UTC(), noon)
	wantEqual(t, "its headers", record.Headers, nil)
}

func TestAnEmptyPartitionHoldsTimeBackUntilItIsIdle(t *testing.T) {
	d := deploy(t, 2, perMinute)
	d.ProduceValues(d.in, 0, "a:1", "a:2", "a:61")
	d.run(1, app.UntilCaughtUp)
	wantAnyOrder(t, d.output())

	d.names.Group, d.settings = d.Name("idle"), append(d.settings, "sources.in.idle_after=50ms")
	d.start(app.UntilStopped)
	d.start(app.UntilStopped)
	d.awaitOutput("a@0=2")
}

func TestClockTimersFireWithNoMoreInput(t *testing.T) {
	d := deploy(t, 1, reminding(200*time.Millisecond))
	d.ProduceValues(d.in, 0, "a", "b", "c")
	d.start(app.UntilStopped)
	d.awaitOutput("a", "b", "c")
}

func TestEachPartitionIsAKeyWithItsOwnState(t *testing.T) {
	d := deploy(t, 4, func(p *weir.Pipeline) {
		weir.ProcessFunc("count", weir.KeyByPartition(weir.Read(p, in)), func(c *weir.Context[weir.Partition, string], _ string) error {
			*seen.Mut(c)++
			c.Emit(fmt.Sprint(c.Key().Name, "=", *seen.Mut(c)))
			return nil
		}, weir.Uses(seen)).To(out)
	})
	for range 2 {
		for partition := range 4 {
			d.ProduceValues(d.in, partition, "x")
		}
		d.run(2, app.UntilCaughtUp)
	}
	wantCounts(t, d.output(), strings.Fields("0 0 1 1 2 2 3 3"))
}

func TestTombstonesAndRecordsTooLargeForTheirTopicAreDeadLetters(t *testing.T) {
	d := deploy(t, 1, copying)
	d.out = d.Topic("narrow", 1, "max.message.bytes=2000")
	// The letter of a large record is too large for this topic, unless it is cut.
	letters := d.Topic("letters", 1, "max.message.bytes=4000")
	d.settings = append(d.settings, "sinks.dead-letters.to=kafka:"+letters)
	d.ProduceValues(d.in, 0, "before", strings.Repeat("x", 5000))
	d.Produce(d.in, &kgo.Record{Key: []byte("gone")}, &kgo.Record{Value: []byte("after")})
	d.run(1, app.UntilEnd)

	wantEqual(t, "the output", d.output(), []string{"before", "after"})
	var got []string
	for _, letter := range d.letters(letters) {
		got = append(got, fmt.Sprint(letter.Reason, " at ", *letter.Offset, " cut ", letter.Cut))
	}
	wantAnyOrder(t, got, "too-large at 1 cut true", "rejected at 2 cut false")
}

func TestARecordThatFailsPastAShuffleStopsEachWorkerUntilItIsSkipped(t *testing.T) {
	d := deploy(t, 1, func(p *weir.Pipeline) {
		weir.ProcessFunc("count", byKey(p), func(c *wordContext, record string) error {
			if strings.HasSuffix(record, ":bad") {
				return errors.New("it is bad")
			}
			return count(c, record)
		}, weir.Uses(seen)).To(out)
	}, "runtime.tasks=2")
	a, b := d.start(app.UntilStopped), d.start(app.UntilStopped)
	d.eventually("both have a share", func() bool { return len(a.Status().Shares) == 1 && len(b.Status().Shares) == 1 })
	key := keyIn(1, 2)
	d.ProduceValues(d.in, 0, key, key+":bad", key)
	wantSaid(t, d.wait(a), "it is bad", "--skip")
	err := d.wait(b)
	wantSaid(t, err, "it is bad", "--skip")

	d.skip = regexp.MustCompile(`--skip (\S+)`).FindStringSubmatch(err.Error())[1:]
	d.run(1, app.UntilCaughtUp)
	wantCounts(t, d.output(), []string{key, key})
	letters := d.letters(d.names.DeadLetters)
	if len(letters) != 1 || letters[0].Reason != deadletter.Skipped || letters[0].ID != d.skip[0] {
		t.Errorf("the dead letters are %+v", letters)
	}
}

func TestOneWorkerTellsAllToCompleteAVisitor(t *testing.T) {
	d := deploy(t, 1, takingCensus, "steps.census.visitor.endless=true")
	d.ProduceValues(d.in, 0, manyKeys(12, 12)...)
	a, b := d.start(app.UntilEnd), d.start(app.UntilEnd)
	d.eventually("both have shares", func() bool { return len(a.Status().Shares) > 0 && len(b.Status().Shares) > 0 })
	wantAnyOrder(t, d.output())
	wantSaid(t, a.CompleteVisitor("other"), `no step "other"`)

	must(t, a.CompleteVisitor("census"))
	must(t, errors.Join(d.wait(a), d.wait(b)))
	wantAnyOrder(t, d.output(), manyKeys(12, 12)...)
}

func TestAWorkerWhoseFunctionHangsGivesItsSharesUp(t *testing.T) {
	var hasHung atomic.Bool
	release := make(chan struct{})
	d := deploy(t, 1, func(p *weir.Pipeline) {
		weir.ProcessFunc("count", byKey(p), func(c *wordContext, record string) error {
			if !hasHung.Swap(true) {
				<-release
			}
			return count(c, record)
		}, weir.Uses(seen)).To(out)
	})
	defer close(release)
	d.ProduceValues(d.in, 0, "a", "a")
	// A slow machine may look hung too, so the short timeout is only for a worker that is about to hang.
	patient := d.settings
	for d.settings = append(d.settings, "runtime.hang_timeout=300ms"); !hasHung.Load(); {
		wantSaid(t, d.wait(d.start(app.UntilStopped)), "has not returned for 300ms", "runtime.hang_timeout")
	}
	d.settings = patient
	d.start(app.UntilStopped)
	d.awaitOutput("a=1", "a=2")
}
