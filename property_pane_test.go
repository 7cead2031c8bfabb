package weir_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/window"
)

// A paning is windows whose results depend on when facts arrive. A zero trigger is none.
type paning struct {
	cut
	every               int
	after, quiet        time.Duration
	onClock, discarding bool
}

func (p paning) windows() window.Windows {
	w := p.cut.windows()
	if p.every > 0 {
		w = w.EarlyEvery(p.every)
	}
	if p.after > 0 {
		w = w.EarlyAfter(p.after)
	}
	if p.quiet > 0 {
		w = w.EarlyWhenQuiet(p.quiet)
	}
	if p.discarding {
		w = w.Discarding()
	}
	if p.onClock {
		w = w.OnClock()
	}
	return w
}

// A paneModel follows one key's windows, a fact at a time.
type paneModel struct {
	paning
	key   string
	of    func([]sent) any
	open  []*openWindow
	burst int
	want  []line
}

type openWindow struct {
	span
	// fresh holds the facts that are in no pane yet, which came from firstCame to lastCame.
	all, fresh          []sent
	firstCame, lastCame int64
	panes               int
}

func (m *paneModel) emit(w *openWindow, isEarly bool) {
	held, at := w.all, w.end-1
	if m.discarding {
		held = w.fresh
	}
	if m.onClock {
		at = never
	}
	if len(held) > 0 {
		text := fmt.Sprintln(m.key, w.start, w.end, m.of(held), w.panes, isEarly)
		m.want = append(m.want, line{text: text, at: at, burst: m.burst, watermark: never})
	}
	w.fresh, w.firstCame, w.panes = nil, forever, w.panes+1
}

func (m *paneModel) add(f sent, now int64) {
	at := f.At
	if m.onClock {
		at = now
	}
	for _, s := range m.holding(at) {
		w := &openWindow{span: s, all: []sent{f}, fresh: []sent{f}, firstCame: now, lastCame: now}
		m.open = slices.DeleteFunc(m.open, func(old *openWindow) bool {
			joins := old.span == s || m.slide == 0 && old.start < s.end && s.start < old.end
			if joins {
				w.span = span{min(w.start, old.start), max(w.end, old.end)}
				w.all, w.fresh = append(w.all, old.all...), append(w.fresh, old.fresh...)
				w.firstCame, w.panes = min(w.firstCame, old.firstCame), w.panes+old.panes
			}
			return joins
		})
		if m.open = append(m.open, w); m.every > 0 && len(w.fresh) >= m.every {
			m.emit(w, true)
		}
	}
}

// pass gives the early panes that the clock has brought, in the windows that were open by then.
func (m *paneModel) pass(now int64) {
	for _, w := range m.open {
		due := int64(forever)
		if m.after > 0 && len(w.fresh) > 0 {
			due = w.firstCame + int64(m.after)
		}
		if m.quiet > 0 && len(w.fresh) > 0 {
			due = min(due, w.lastCame+int64(m.quiet))
		}
		if due <= now && (!m.onClock || due < w.end) {
			m.emit(w, true)
		}
	}
}

func (m *paneModel) closeUpTo(at int64) {
	m.open = slices.DeleteFunc(m.open, func(w *openWindow) bool {
		if w.end <= at {
			m.emit(w, false)
		}
		return w.end <= at
	})
}

func (m *paneModel) follow(sc *script, facts []sent) []line {
	for i, b := range sc.bursts {
		m.burst = i
		if m.pass(b.now); m.onClock {
			m.closeUpTo(b.now)
		}
		for _, f := range where(facts, func(f sent) bool { return f.burst == i }) {
			m.add(f, b.now)
		}
		if !m.onClock {
			m.closeUpTo(b.watermark)
		}
	}
	m.burst++
	m.closeUpTo(forever)
	return m.want
}

func (p paning) property(d *dice) property {
	p.cut, p.discarding = d.anyCut(), d.oneIn(2)
	a, hasEarlyPanes := d.aggregation(), p.every > 0 || p.after > 0 || p.quiet > 0
	drawn := property{
		shape: shape{inTurn: hasEarlyPanes, lastWait: oneOf(d, 0, d.units(0, 30))},
		about: []any{p, a.name}, isTimeless: p.onClock, hasEarlyPanes: hasEarlyPanes,
		wire: func(r rig) weir.Stream[string] { return a.windowed(r, p.windows()) },
		want: func(sc *script, facts []sent) (want []line) {
			for key, own := range keyedOrNot(facts, a.isKeyed) {
				want = append(want, (&paneModel{paning: p, key: key, of: a.of}).follow(sc, own)...)
			}
			return want
		},
	}
	if !p.onClock {
		drawn.isLate = p.isLate
	}
	return drawn
}

func TestWindowsOnTheClockEqualAModel(t *testing.T) { forAll(t, paning{onClock: true}.property) }

func withTriggers(onClock bool) func(*dice) property {
	return func(d *dice) property {
		// Each bit is a trigger, and at least one is set.
		triggers := 1 + d.IntN(7)
		return paning{
			onClock: onClock,
			every:   triggers & 1 * (1 + d.IntN(4)),
			after:   time.Duration(triggers>>1&1) * d.units(1, 8),
			quiet:   time.Duration(triggers>>2) * d.units(1, 6),
		}.property(d)
	}
}

func TestEarlyPanesEqualAModel(t *testing.T)           { forAll(t, withTriggers(false)) }
func TestEarlyPanesOnTheClockEqualAModel(t *testing.T) { forAll(t, withTriggers(true)) }
