package status

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"slices"
	"time"

	"github.com/weirstream/weir/internal/cluster"
	"github.com/weirstream/weir/internal/graph"
	"github.com/weirstream/weir/internal/inspect"
	"github.com/weirstream/weir/internal/instant"
	"github.com/weirstream/weir/internal/local"
)

// A report is what the page draws. It changes with the page, and is no promise to other programs.
type report struct {
	ID             string
	Phase          phase
	Now, StartedAt time.Time
	Trouble, Stall string

	Counts                              local.Counts
	Retries                             int64
	Commits                             uint64
	CommitSeconds                       float64
	LastCommitAt                        time.Time `json:",omitzero"`
	CachedBytes, BudgetBytes, DiskBytes int64

	Nodes      []nodeReport
	Edges      []edgeReport
	Partitions []partitionReport
	// MorePartitions counts those that were left out.
	MorePartitions int
	States         []stateReport

	AllShares int
	Shares    []int
	Restoring []cluster.Restore

	// Failures and Letters have the latest first.
	Failures []local.Failure
	Letters  []letterReport
}

type nodeReport struct {
	Kind, Name, Where string
	In, Out           int64
	Watermark         string
	Lag               int64
	Unit              string
}

type edgeReport struct {
	From, To  int
	Label     string
	IsShuffle bool
}

type partitionReport struct {
	Source, Name, Unit          string
	Progress, Lag               int64
	Watermark, QuietSince       string
	IsIdle, HasEnded, HoldsTime bool
}

type stateReport struct{ Step, State, Kind, KeyForm string }

type letterReport struct {
	At                                       time.Time
	Reason, Error, Step, Origin, ID, Content string
	IsBase64, IsCut                          bool
}

func (r *Run) report() *report {
	s := r.snapshot()
	out := &report{
		ID: r.Pipeline.Spec.ID, Phase: s.phase(), Now: s.now, StartedAt: r.StartedAt, Stall: r.Secrets.Content(s.Stall),
		Counts: s.Run, Retries: s.Retries, Commits: s.Commits.Count, CommitSeconds: s.Commits.Total.Seconds(), LastCommitAt: s.Commits.LastAt,
		CachedBytes: s.CachedBytes, BudgetBytes: int64(r.Pipeline.Spec.Runtime.StateBudget), DiskBytes: s.diskBytes,
		AllShares: s.AllShares, Shares: s.Shares, Restoring: s.Restoring,
	}
	if err := cmp.Or(s.Err, s.Trouble); err != nil {
		out.Trouble = r.errorText(err.Error())
	}
	r.addGraph(out, s)
	r.addPartitions(out, s)
	for _, state := range inspect.All(r.Pipeline) {
		out.States = append(out.States, stateReport{state.Name.Step, state.Name.State, state.Kind, state.KeyForm()})
	}
	for _, failure := range slices.Backward(s.Failures) {
		failure.Text = r.errorText(failure.Text)
		out.Failures = append(out.Failures, failure)
	}
	for _, letter := range slices.Backward(s.Letters) {
		out.Letters = append(out.Letters, r.letterReport(letter))
	}
	return out
}

// errorText cuts only after hiding, or half a secret could show.
func (r *Run) errorText(text string) string { return fmt.Sprintf("%.4000s", r.Secrets.Error(text)) }

func (r *Run) addGraph(out *report, s *snapshot) {
	g := graph.Of(r.Pipeline.Plan)
	for _, n := range g.Nodes {
		node, watermarks := nodeReport{Kind: n.Kind, Name: n.Name}, map[string]int64{}
		switch n.Kind {
		case "source":
			node.Where, node.Out, watermarks = r.Sources[n.Name], s.Run.Read[n.Name], s.Sources
			node.Lag, node.Unit = s.lagOf(n.Name)
		case "sink":
			node.Where, node.In = r.Sinks[n.Name], s.Run.Written[n.Name]
		default:
			node.In, node.Out, watermarks = s.flowThrough(n.In), s.flowThrough(n.Out), s.Steps
		}
		if watermark, has := watermarks[n.Name]; has {
			node.Watermark = cmp.Or(timeText(watermark), "none")
		}
		node.Where = r.Secrets.Content(node.Where)
		out.Nodes = append(out.Nodes, node)
	}
	for _, e := range g.Edges {
		out.Edges = append(out.Edges, edgeReport{e.From, e.To, e.Label(), e.IsShuffle})
	}
}

func (r *Run) addPartitions(out *report, s *snapshot) {
	const mostEach = 64
	for _, source := range r.Pipeline.Sources {
		all := s.partitions[source.Name]
		out.MorePartitions += max(len(all)-mostEach, 0)
		for _, p := range all[:min(len(all), mostEach)] {
			out.Partitions = append(out.Partitions, partitionReport{
				Source: p.Source, Name: r.Secrets.Content(p.Name), Unit: p.unit, Progress: p.Progress, Lag: p.lag,
				Watermark: timeText(p.Watermark), QuietSince: timeText(p.QuietSince), IsIdle: p.IsIdle, HasEnded: p.HasEnded, HoldsTime: p.HoldsTime,
			})
		}
	}
}

func (r *Run) letterReport(l local.Letter) letterReport {
	hide := r.Secrets.Content
	if l.Cut {
		hide = r.Secrets.Start
	}
	out := letterReport{
		At: l.At, Reason: string(l.Reason), Error: r.errorText(l.Error), Step: l.Step, Origin: l.Source, ID: l.ID,
		Content: hide(l.Content), IsBase64: len(l.Binary) > 0, IsCut: l.Cut,
	}
	if out.IsBase64 {
		out.Content = base64.StdEncoding.EncodeToString([]byte(hide(string(l.Binary))))
	}
	if l.File != "" {
		out.Origin = fmt.Sprintf("%s:%d", l.File, l.Line)
	} else if l.Offset != nil {
		out.Origin = fmt.Sprintf("%s, partition %s, offset %d", l.Source, l.Partition, *l.Offset)
	}
	out.Origin = r.Secrets.Content(out.Origin)
	return out
}

func timeText(at int64) string {
	switch at {
	case instant.None:
		return ""
	case instant.End:
		return "end"
	}
	return instant.Time(at).UTC().Format(time.RFC3339Nano)
}
