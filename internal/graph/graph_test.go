package graph_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/internal/graph"
	"github.com/weirstream/weir/internal/plan"
)

func TestOperationsGoOnTheArrows(t *testing.T) {
	pass := func(*weir.Context[string, string], string) error { return nil }
	built, err := plan.Build(func(from *plan.Pipeline) {
		p, out := (*weir.Pipeline)(from), weir.NewSink("end", codec.Text())
		lines := weir.Read(p, weir.NewSource("lines", codec.Text()))
		kept := lines.Filter(func(string) bool { return true })
		names := weir.NewTable("names", weir.KeyBy(weir.Read(p, weir.NewSource("names", codec.Text())), strings.ToLower))
		weir.ProcessFunc("as-read", weir.KeyBy(kept, strings.ToLower), pass, weir.Uses(names)).To(out)
		weir.ProcessFunc("mixed", weir.KeyBy(weir.Merge(lines, weir.Map(kept, strings.ToUpper)), strings.ToLower), pass).To(out)
	})
	if err != nil {
		t.Fatal(err)
	}
	const want = `flowchart LR
  n0(["lines"])
  n1(["names"])
  n2["as-read"]
  n3(["end"])
  n4["mixed"]
  n0 ==>|"Filter"| n2
  n1 ==>|"table"| n2
  n2 --> n3
  n0 ==> n4
  n0 ==>|"Filter, Map"| n4
  n4 --> n3
`
	if diff := cmp.Diff(want, graph.Of(built).Mermaid()); diff != "" {
		t.Error(diff)
	}
	if given := graph.GivenSourceRecords(built); !given["as-read"] || given["mixed"] || given["end"] {
		t.Errorf("those that are given source records: %v", given)
	}
}

func TestNamesStayText(t *testing.T) {
	const name = "a\"]\n<b>`#&\\"
	g := &graph.Graph{Nodes: []graph.Node{{Kind: "step", Name: name}}, Edges: []graph.Edge{{Output: "x|y"}}}
	for text, want := range map[string][]string{
		g.Mermaid(): {`n0["a#34;#93;#10;#60;b#62;#96;#35;#38;#92;"]`, `|"x#124;y"|`},
		g.DOT(name): {`digraph "a\"]\n<b>` + "`" + `#&amp;\\" {`, `[label="a\"]\n<b>` + "`" + `#&amp;\\",`},
	} {
		for _, part := range want {
			if !strings.Contains(text, part) {
				t.Errorf("no %s in\n%s", part, text)
			}
		}
	}
}
