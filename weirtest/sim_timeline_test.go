package weirtest

import (
	"os"
	"strings"
	"testing"
)

func TestTimelineOfALongRunIsFoldedAndShowsRecordsAsText(t *testing.T) {
	const markup = `"><script>`
	st := &story{Headline: markup, Sent: []string{markup}}
	for round := range 5000 {
		st.Moments = append(st.Moments, moment{Round: round, Kind: "work", Lane: laneOf(markup, 0), Text: markup})
		if round == 2000 {
			st.Moments = append(st.Moments, moment{Kind: "fault", Text: "crash"}, moment{Kind: "start"})
		}
	}
	st.First = &st.Moments[4000]
	_, path, _ := strings.Cut((&simulation{t: t}).writeTimeline(st), ":\n  ")
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for part, want := range map[string]int{"<script": 0, "http": 0, `class="gap"`: 3, `class="fault"`: 1, `id="first"`: 1} {
		if got := strings.Count(string(content), part); got != want {
			t.Errorf("the page has %s %d times, want %d", part, got, want)
		}
	}
	if len(content) > 20_000 {
		t.Errorf("the page has %d bytes", len(content))
	}
}
