// The pipeline as a drawing, from left to right.

import {amount, delay, exact, isTime, perSecond, secondsBetween, setText, short, svg, utc} from "./text.js";

const width = 196, height = 86, gapX = 84, gapY = 18, laneHeight = 14, margin = 4;

// layOut puts each node in the column after its furthest input. An edge that passes a column gets a
// lane of its own there, so it never runs behind a node.
function layOut(nodes, edges) {
  const boxes = nodes.map(() => ({column: 0, height, inputs: []}));
  for (let pass = 0; pass < 2; pass++) { // a sink is listed before its later inputs
    for (const e of edges) boxes[e.To].column = Math.max(boxes[e.To].column, boxes[e.From].column + 1);
  }
  nodes.forEach((node, i) => {
    const next = edges.filter(e => e.From === i).map(e => boxes[e.To].column);
    if (node.Kind === "source" && next.length) boxes[i].column = Math.min(...next) - 1;
  });
  const routes = edges.map(e => {
    const route = [boxes[e.From]];
    for (let column = boxes[e.From].column + 1; column < boxes[e.To].column; column++) {
      route.push({column, height: laneHeight, inputs: [route.at(-1)]});
    }
    boxes[e.To].inputs.push(route.at(-1));
    return [...route, boxes[e.To]];
  });
  const columns = [];
  for (const box of new Set([...boxes, ...routes.flat()])) (columns[box.column] ??= []).push(box);
  const heightOf = column => column.reduce((sum, box) => sum + box.height + gapY, -gapY);
  const tallest = Math.max(...columns.map(heightOf));
  const pull = box => (box.inputs.length ? box.inputs.reduce((sum, input) => sum + input.y, 0) / box.inputs.length : 1e9);
  columns.forEach((column, i) => {
    let top = margin + (tallest - heightOf(column)) / 2;
    for (const box of column.sort((a, b) => pull(a) - pull(b))) {
      Object.assign(box, {x: margin + i * (width + gapX), y: top + box.height / 2});
      top += box.height + gapY;
    }
  });
  return {boxes, routes, width: columns.length * (width + gapX) - gapX + 2 * margin, height: tallest + 2 * margin};
}

// spread moves an edge's end away from those of the others that meet the same box.
function spread(route, routes, end, next) {
  const all = routes.filter(other => other.at(end) === route.at(end)).sort((a, b) => a.at(next).y - b.at(next).y);
  return route.at(end).y + (all.indexOf(route) - (all.length - 1) / 2) * Math.min(20, (height - 20) / all.length);
}

function drawEdge(edge, route, routes) {
  const ys = route.map(box => box.y).with(0, spread(route, routes, 0, 1)).with(-1, spread(route, routes, -1, -2));
  const tip = route.at(-1).x, start = route[0].x + width;
  let path = `M${start},${ys[0]}`;
  for (let i = 1; i < route.length; i++) {
    const middle = route[i].x - gapX / 2, isLast = i === route.length - 1;
    path += `C${middle},${ys[i - 1]} ${middle - 8},${ys[i]} ${route[i].x - 8},${ys[i]}` + (isLast ? "" : `h${width + 8}`);
  }
  return svg("g", {class: edge.IsShuffle ? "edge shuffle" : "edge"},
    svg("title", {}, edge.Label),
    svg("path", {d: path}),
    svg("polygon", {points: `${tip - 9},${ys.at(-1) - 5.5} ${tip},${ys.at(-1)} ${tip - 9},${ys.at(-1) + 5.5}`}),
    svg("text", {x: start + gapX / 2 - 3, y: (ys[0] + ys[1]) / 2 - 7}, clipped(edge.Label, 13)));
}

const clipped = (text, most) => (text.length > most ? text.slice(0, most - 1) + "…" : text);

function drawNode(node, box) {
  const line = (className, y, text) => svg("text", {class: className, x: 12, y}, text);
  return svg("g", {class: `node ${node.Kind}`, transform: `translate(${box.x},${box.y - height / 2})`},
    svg("title", {}),
    svg("rect", {width, height, rx: 9}),
    svg("text", {class: "kind", x: width - 12, y: 21}, node.Kind),
    line("name", 22, clipped(node.Name, node.Kind === "source" ? 14 : 16)), line("rate", 42), line("more", 59), line("time", 75));
}

function watermarkText(node, now) {
  if (isTime(node.Watermark)) return `time ${delay(secondsBetween(node.Watermark, now))}`;
  return {none: "no watermark yet", end: "time has ended"}[node.Watermark] ?? "";
}

// drawGraph draws the report's graph, and returns what keeps its figures up to date.
export function drawGraph(root, first) {
  const layout = layOut(first.Nodes, first.Edges);
  const edges = first.Edges.map((edge, i) => drawEdge(edge, layout.routes[i], layout.routes));
  const nodes = first.Nodes.map((node, i) => drawNode(node, layout.boxes[i]));
  root.replaceChildren(...edges, ...nodes);
  root.setAttribute("viewBox", `0 0 ${layout.width} ${layout.height}`);
  // It shrinks to fit, but only while it can be read. Beyond that it scrolls.
  Object.assign(root.style, {maxWidth: `${layout.width}px`, minWidth: `${layout.width * 0.72}px`});

  return (report, rateOf) => {
    const rates = report.Nodes.map((_, i) => ({in: rateOf(r => r.Nodes[i].In), out: rateOf(r => r.Nodes[i].Out)}));
    const stalling = report.Stall && report.Partitions.find(p => p.HoldsTime)?.Source;
    report.Edges.forEach((e, i) => edges[i].classList.toggle("flowing", rates[e.From].out > 0 && rates[e.To].in > 0));
    report.Nodes.forEach((node, i) => {
      const where = node.Where.length > 26 ? "…" + node.Where.slice(-25) : node.Where;
      const [rate, more, time] = {
        source: [perSecond(rates[i].out) + (node.Unit ? ` · lag ${amount(node.Lag, node.Unit)}` : ""), where, watermarkText(node, report.Now)],
        step: [`${perSecond(rates[i].in)} → ${perSecond(rates[i].out)}`, `${short(node.In)} in · ${short(node.Out)} out`, watermarkText(node, report.Now)],
        sink: [perSecond(rates[i].in), where, `${short(node.In)} written`],
      }[node.Kind];
      const title = [
        `${node.Kind} ${node.Name}`, node.Where, node.Kind !== "source" && `${exact(node.In)} in`, node.Kind !== "sink" && `${exact(node.Out)} out`,
        isTime(node.Watermark) && `watermark ${utc(node.Watermark)} UTC`,
      ].filter(Boolean).join("\n");
      for (const [part, text] of Object.entries({".rate": rate, ".more": more, ".time": time, title})) setText(nodes[i].querySelector(part), text);
      nodes[i].classList.toggle("warn", node.Kind === "source" && node.Name === stalling);
    });
  };
}
