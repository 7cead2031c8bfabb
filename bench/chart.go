package main

import (
	"bytes"
	"fmt"
	"html"
	"math"
	"slices"
)

// The chart's measures, in pixels.
const (
	chartWidth           = 860
	plotLeft, plotRight  = 290, 645
	plotTop, chartBottom = 72, 40
	rowHeight, barHeight = 26, 14
	margin               = 20
)

const (
	inkColor, faintColor, gridColor = "#1f2328", "#656d76", "#e4e7eb"
	metColor, missedColor           = "#2f7fc1", "#e08a3c"
)

// drawChart draws a bar for each ratio, from parity, and a tick at its target. The ratios span
// orders of magnitude, so the scale is logarithmic.
func drawChart(results []result) []byte {
	results = slices.DeleteFunc(slices.Clone(results), func(r result) bool { return r.ratio() == 0 })
	least, most := 1.0, 10.0
	for _, r := range results {
		least, most = min(least, r.ratio()), max(most, r.ratio(), r.target.ratio)
	}
	x := func(ratio float64) float64 {
		return plotLeft + (plotRight-plotLeft)*math.Log(ratio/least)/math.Log(most/least)
	}
	plotBottom := float64(plotTop + rowHeight*len(results))

	var c canvas
	c.add(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%g" viewBox="0 0 %[1]d %[2]g" role="img" `+
		`font-family="system-ui, Helvetica, Arial, sans-serif" font-size="13">`, chartWidth, plotBottom+chartBottom)
	c.add(`<rect width="100%%" height="100%%" rx="6" fill="#fff"/>`)
	c.text(margin, 28, inkColor, `font-size="16" font-weight="600"`, "Weir's speed, as a multiple of its peer's")
	c.box(margin, 43, 14, 10, metColor)
	c.text(margin+20, 52, faintColor, "", "at or above its target")
	c.box(margin+175, 43, 14, 10, missedColor)
	c.text(margin+195, 52, faintColor, "", "below it")
	c.box(margin+270, 40, 2, 16, inkColor)
	c.text(margin+279, 52, faintColor, "", "target")

	for decade := math.Pow(10, math.Floor(math.Log10(least))); decade <= most; decade *= 10 {
		for _, line := range []float64{decade, 3 * decade} {
			if line >= least && line <= most {
				c.box(x(line)-0.5, plotTop, 1, plotBottom-plotTop, gridColor)
				c.text(x(line), plotBottom+18, faintColor, `text-anchor="middle"`, fmt.Sprintf("%.4g×", line))
			}
		}
	}
	for i, r := range results {
		middle := plotTop + rowHeight*(float64(i)+0.5)
		baseline, color := middle+4.5, metColor
		if r.ratio() < r.target.ratio {
			color = missedColor
		}
		c.text(margin, baseline, faintColor, "", r.name[:1])
		c.text(margin+20, baseline, inkColor, "", r.title)
		c.box(x(min(r.ratio(), 1)), middle-barHeight/2, math.Abs(x(r.ratio())-x(1)), barHeight, color)
		c.box(x(r.target.ratio)-1, middle-barHeight/2-3, 2, barHeight+6, inkColor)
		c.text(x(max(r.ratio(), r.target.ratio))+7, baseline, inkColor, `font-weight="600"`, times(r.ratio()))
		c.text(chartWidth-margin, baseline, faintColor, `text-anchor="end"`, r.peerName())
	}
	c.add("</svg>")
	return c.Bytes()
}

type canvas struct{ bytes.Buffer }

func (c *canvas) add(format string, args ...any) { c.WriteString(fmt.Sprintf(format, args...) + "\n") }

func (c *canvas) box(x, y, width, height float64, color string) {
	c.add(`<rect x="%.1f" y="%.1f" width="%.1f" height="%.1f" fill="%s"/>`, x, y, width, height, color)
}

func (c *canvas) text(x, y float64, color, attributes, text string) {
	c.add(`<text x="%.1f" y="%.1f" fill="%s" %s>%s</text>`, x, y, color, attributes, html.EscapeString(text))
}
