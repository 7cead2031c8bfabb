package weirtest

import (
	"bytes"
	"cmp"
	_ "embed"
	"fmt"
	"html/template"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

//go:embed sim_timeline.html
var timelinePage string

// A timeline is a story laid out as a table, with a lane for each partition and task.
type timeline struct {
	*story
	Test, Text string
	Lanes      []lane
	Columns    []*column
	// Hidden counts the columns that a long run has left out.
	Hidden int
}

// A lane is a partition, or one task of a step.
type lane struct{ Name, Kind string }

// A column is one start, commit or fault, or the reads and the work of one round.
type column struct {
	// Kind is that of a moment, where work includes reads, or else "gap".
	Kind, Text string
	Cells      map[string][]string
	// First is the lane that has the first difference.
	First    string
	IsUndone bool
	round    int
}

// writeTimeline returns a line for the failure's message.
func (s *simulation) writeTimeline(st *story) string {
	var page bytes.Buffer
	path := filepath.Join(s.t.ArtifactDir(), "timeline.html")
	err := template.Must(template.New("").Parse(timelinePage)).Execute(&page, layOut(s.t.Name(), st))
	if err == nil {
		err = os.WriteFile(path, page.Bytes(), 0o666)
	}
	if err != nil {
		return fmt.Sprintf("\n\nThe timeline could not be written: %v", err)
	}
	return "\n\nTimeline (go test -artifacts keeps it):\n  " + path
}

func layOut(test string, st *story) *timeline {
	t := &timeline{story: st, Test: test, Text: strings.TrimSpace(strings.TrimPrefix(st.String(), st.Headline))}
	var uncommitted []*column
	for i := range st.Moments {
		m := &st.Moments[i]
		if m.Lane == "" {
			t.Columns = append(t.Columns, &column{Kind: m.Kind, Text: m.Text})
			switch m.Kind {
			case "commit": // it holds what was sealed, and the next epoch may have begun since
				uncommitted = slices.DeleteFunc(uncommitted, func(c *column) bool { return c.round <= m.sealedIn })
			case "start":
				for _, c := range uncommitted {
					c.IsUndone = true
				}
				uncommitted = nil
			}
			continue
		}
		if n := len(t.Columns); n == 0 || t.Columns[n-1].Kind != "work" || t.Columns[n-1].round != m.Round {
			c := &column{Kind: "work", Cells: map[string][]string{}, round: m.Round}
			t.Columns, uncommitted = append(t.Columns, c), append(uncommitted, c)
		}
		c := t.Columns[len(t.Columns)-1]
		if c.Cells[m.Lane] = append(c.Cells[m.Lane], m.Text); m == st.First {
			c.First = m.Lane
		}
		if l := (lane{m.Lane, m.Kind}); !slices.Contains(t.Lanes, l) {
			t.Lanes = append(t.Lanes, l)
		}
	}
	t.sortLanes()
	t.foldQuietStretches()
	return t
}

// sortLanes puts partitions first, and then the steps in the order in which records reached them.
func (t *timeline) sortLanes() {
	stepOf := func(l lane) string {
		step, _, _ := strings.Cut(l.Name, ", task ")
		return step
	}
	rank := map[string]int{}
	for i, l := range t.Lanes {
		if l.Kind == "work" && rank[stepOf(l)] == 0 {
			rank[stepOf(l)] = i + 1
		}
	}
	slices.SortFunc(t.Lanes, func(a, b lane) int { return cmp.Or(rank[stepOf(a)]-rank[stepOf(b)], cmp.Compare(a.Name, b.Name)) })
}

// foldQuietStretches keeps of a long run only its two ends, and what is near a fault or the difference.
func (t *timeline) foldQuietStretches() {
	const mostColumns, near = 48, 4
	all := t.Columns
	if len(all) <= mostColumns {
		return
	}
	isNotable := func(c *column) bool { return c.Kind == "fault" || c.First != "" }
	t.Columns = nil
	for i, c := range all {
		if i < near || i >= len(all)-near || slices.ContainsFunc(all[i-near:i+near+1], isNotable) {
			t.Columns = append(t.Columns, c)
		} else if t.Hidden++; t.Columns[len(t.Columns)-1].Kind != "gap" {
			t.Columns = append(t.Columns, &column{Kind: "gap", Text: "left out"})
		}
	}
}
