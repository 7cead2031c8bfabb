package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/internal/broker"
	"github.com/weirstream/weir/internal/catalog"
	"github.com/weirstream/weir/internal/local"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/version"
)

// A layout is all of a pipeline that shows in its topics. Only workers of one layout run together.
type layout struct {
	Fingerprint uint64
	States      []plan.StateInfo
	Shuffles    []shuffleLayout
}

type shuffleLayout struct {
	Name, Keys string
	Records    plan.Layout
	// Takers describes the built-in state that the records go into, such as a window's.
	Takers []string
}

func layoutOf(p *plan.Bound) *layout {
	l, hash := new(layout), xxh3.New()
	note := func(values ...any) { _, _ = fmt.Fprintf(hash, "%#v\n", values) } // a hash takes anything
	note(version.Format, p.Names().Sources)
	for _, shuffle := range p.Shuffles {
		s := shuffleLayout{Name: shuffle.Name, Keys: shuffle.Sender.Keys.Shape(), Records: shuffle.Layout()}
		for _, info := range shuffle.Step.States {
			if shuffle.Step.Function == nil {
				s.Takers = append(s.Takers, info.Kind)
			}
		}
		l.Shuffles = append(l.Shuffles, s)
		note(s.Name, s.Keys, describeLayout(s.Records), shuffle.To.Name)
		for _, from := range shuffle.From {
			note(from.Name)
		}
	}
	for _, step := range p.Steps {
		note(step.Node.Name)
		for _, info := range step.States {
			if note(info.Name.State, info.Kind, info.Keys); len(info.Layouts) > 0 {
				note(describeLayout(info.Layouts[len(info.Layouts)-1]))
			}
		}
	}
	l.Fingerprint = hash.Sum64()
	return l
}

// describeLayout does not depend on the names of Weir's own types, which a release may change.
func describeLayout(l plan.Layout) string { return fmt.Sprint(l.Version, l.Codec, l.Fields) }

// unreadable says, for each of an older layout's shuffles whose records this one cannot take, why.
func (l *layout) unreadable(old *layout) map[string]string {
	reasons := map[string]string{}
	for _, was := range old.Shuffles {
		i := slices.IndexFunc(l.Shuffles, func(s shuffleLayout) bool { return s.Name == was.Name })
		if i < 0 {
			reasons[was.Name] = "it is gone"
			continue
		}
		switch now := l.Shuffles[i]; {
		case now.Keys != was.Keys:
			reasons[was.Name] = "its keys have changed"
		case now.Records.Codec != was.Records.Codec:
			reasons[was.Name] = "its codec has changed"
		case now.Records.Version != was.Records.Version || !slices.Equal(now.Takers, was.Takers):
			reasons[was.Name] = "its step, or the idle_after of its source, has changed"
		case plan.Lost(was.Records.Fields, now.Records.Fields) != "":
			reasons[was.Name] = plan.Lost(was.Records.Fields, now.Records.Fields)
		}
	}
	return reasons
}

// A succession is how a worker's layout stands to the one that the pipeline last ran with.
type succession struct {
	// next is the layout to record, and is nil if that has been done.
	next    *layout
	isFirst bool
	// toDrain is what unreadable returns.
	toDrain map[string]string
}

// succeed says why the worker cannot take over from the recorded layout, if it cannot.
func (s *site) succeed(ctx context.Context) (succession, error) {
	// The ends come first: whatever a worker of this layout has sent, it sent after recording that.
	var ends []int64
	var err error
	if s.hasRun {
		if ends, err = s.Client.Offsets(ctx, s.names.Shuffle, broker.Newest); err == nil {
			err = s.control.refresh(ctx)
		}
	}
	if err != nil {
		return succession{}, err
	}
	old, err := lookUp[layout](s.control, layoutKey)
	if err != nil || old != nil && old.Fingerprint == s.layout.Fingerprint {
		return succession{}, err
	}
	result := succession{next: new(*s.layout), isFirst: old == nil}
	if old == nil {
		old = new(layout)
	}
	if result.next.States, _, err = catalog.Succeed(old.States, s.Pipeline.Plan); err == nil {
		result.toDrain = s.layout.unreadable(old)
		err = s.checkDrained(ctx, ends, result.toDrain)
	}
	if err != nil {
		return result, fmt.Errorf("this program cannot take over pipeline %q, and has changed nothing: %w", s.names.Group, err)
	}
	return result, nil
}

// checkDrained looks for records that are on their way through some shuffles.
func (s *site) checkDrained(ctx context.Context, ends []int64, shuffles map[string]string) error {
	if len(shuffles) == 0 {
		return nil
	}
	committed, err := s.Client.Committed(ctx, s.names.Group)
	if err != nil {
		return err
	}
	oldest, err := s.Client.Offsets(ctx, s.names.Shuffle, broker.Oldest)
	for i := 0; i < len(ends) && err == nil; i++ {
		from := broker.Partition{Topic: s.names.Shuffle, Index: i}
		var found, damage error
		err = readRange(ctx, s.Client, from, max(committed[from].At, oldest[i]), ends[i], func(r *connect.Record) {
			_, err := local.EachMessage(r.Value, func(edge, _ string, records int, _ []byte) {
				if why := shuffles[edge]; why != "" && records > 0 {
					found = fmt.Errorf("records are still on their way to input %s, and %s: "+
						"stop the old workers, and run the old program once with --until caught-up", edge, why)
				}
			})
			damage = errors.Join(damage, err)
		})
		err = errors.Join(err, found, damage)
	}
	return err
}
