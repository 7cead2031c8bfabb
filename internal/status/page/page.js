// The page asks for a report each second, and works out rates from the last few.

import {drawGraph} from "./graph.js";
import {amount, bytes, duration, exact, html, indented, isTime, perSecond, secondsBetween, setText, short, svg, utc} from "./text.js";

const $ = id => document.getElementById(id);
const sum = tally => Object.values(tally).reduce((a, b) => a + b, 0);
const ofKind = (report, kind) => report.Nodes.filter(node => node.Kind === kind);
const pill = (tone, text) => html("span", `pill ${tone}`, text);
const faint = text => text && html("span", "faint", text);

// The origin leaves out a user name and password in the address, which fetch would refuse.
const ask = path => fetch(new URL(path, location.origin + location.pathname), {signal: AbortSignal.timeout(10000)});

const reportsForRate = 6, pointsInTrend = 60;
let reports = [], updateGraph;

// Counts move only at commits, so while those are frequent they are the better clock.
function rateOf(count) {
  const [from, to] = [reports[0], reports.at(-1)];
  const isSteady = [from, to].every(r => r.LastCommitAt && secondsBetween(r.LastCommitAt, r.Now) < 2);
  const seconds = isSteady ? secondsBetween(from.LastCommitAt, to.LastCommitAt) : secondsBetween(from.Now, to.Now);
  return seconds > 0 ? (count(to) - count(from)) / seconds : 0;
}

function counted(count, noun) {
  return r => ({value: rateOf(count), text: perSecond(rateOf(count)), note: `${short(count(r))} ${noun}`});
}

// Each tile gives a value for its trend, its text, a note and perhaps a tone.
const tiles = Object.entries({
  "Read": counted(r => sum(r.Counts.Read), "records"),
  "Written": counted(r => sum(ofKind(r, "sink").map(node => node.In)), "records"),
  "Lag": r => {
    const unit = ofKind(r, "source").find(node => node.Unit)?.Unit;
    const value = sum(ofKind(r, "source").filter(node => node.Unit === unit).map(node => node.Lag));
    return {value, text: unit ? amount(value, unit) : "–", note: unit === "offsets" ? "offsets left to read" : unit ? "left to read" : "not known"};
  },
  "Watermark delay": r => {
    const delays = r.Nodes.filter(node => isTime(node.Watermark)).map(node => secondsBetween(node.Watermark, r.Now));
    const value = Math.max(0, ...delays);
    return {value, text: delays.length ? duration(value) : "–", note: r.Stall ? "time stands still" : delays.length ? "at the slowest" : "no watermark", tone: r.Stall && "warn"};
  },
  "Commit time": r => {
    const value = rateOf(x => x.CommitSeconds) / rateOf(x => x.Commits) || 0;
    return {value, text: value ? duration(value) : "–", note: r.LastCommitAt ? `last ${duration(secondsBetween(r.LastCommitAt, r.Now))} ago` : "none yet"};
  },
  "State on disk": r => ({value: r.DiskBytes, text: bytes(r.DiskBytes), note: `${bytes(r.CachedBytes)} cached`}),
  "Dead letters": r => {
    const value = rateOf(x => sum(x.Counts.DeadLetters));
    return {value, text: short(sum(r.Counts.DeadLetters)), note: `${short(r.Retries)} ${r.Retries === 1 ? "retry" : "retries"}`, tone: value > 0 && "warn"};
  },
}).map(([name, measure]) => ({name, measure, trend: []}));

function drawTile(tile, report) {
  const {value, text, note, tone} = tile.measure(report);
  if (reports.length > 1) tile.trend = [...tile.trend.slice(1 - pointsInTrend), value]; // one report gives no rate
  const top = Math.max(...tile.trend) || 1;
  const points = tile.trend.map((v, i) => `${(100 * i) / Math.max(tile.trend.length - 1, 1)},${29 - (25 * v) / top}`).join(" ");
  return html("div", `tile ${tone || ""}`, html("small", "", tile.name), html("b", "", text), html("small", "", note),
    svg("svg", {viewBox: "0 0 100 30", preserveAspectRatio: "none"}, svg("polygon", {points: `0,30 ${points} 100,30`}), svg("polyline", {points})));
}

// list replaces only the rows that differ, so that the others can be selected and copied.
function list(id, rows, empty) {
  const parent = $(id), old = [...parent.children];
  rows = (rows.length || !empty ? rows : [empty]).map(row => {
    const same = old.findIndex(other => other.isEqualNode(row));
    return same < 0 ? row : old.splice(same, 1)[0];
  });
  old.forEach(row => row.remove());
  rows.forEach((row, i) => parent.children[i] !== row && parent.insertBefore(row, parent.children[i] ?? null));
}

function banner(id, text) {
  setText($(id), text);
  $(id).hidden = !text;
}

function partitionRow(p, report) {
  const quiet = p.QuietSince ? secondsBetween(p.QuietSince, report.Now) : 0;
  return html("tr", "",
    html("td", "", p.Source), html("td", "wrap", p.Name),
    html("td", "number", p.Unit === "bytes" ? bytes(p.Progress) : exact(p.Progress)), html("td", "number", p.Unit ? amount(p.Lag, p.Unit) : "–"),
    html("td", "", isTime(p.Watermark) ? utc(p.Watermark) : "–"),
    html("td", "", p.HoldsTime && pill(report.Stall && quiet >= 2 ? "warn" : "", "holds time back"), " ",
      faint(p.HasEnded ? "ended" : p.IsIdle ? "idle" : quiet >= 2 && `quiet ${duration(quiet)}`)));
}

const clock = time => faint(utc(time).slice(11) + " UTC");

function letterRow(l) {
  return html("li", "",
    html("div", "", pill("warn", l.Reason), l.Step && html("b", "", l.Step), html("span", "", l.Error)),
    l.Content && html("pre", "", (l.IsBase64 ? "base64 " : "") + l.Content + (l.IsCut ? " …" : "")),
    html("div", "", clock(l.At), faint(l.Origin), faint(l.ID)));
}

function drawShares(report) {
  $("shares-card").hidden = !report.AllShares;
  const toneOf = share => (report.Shares.includes(share) ? "good" : report.Restoring.some(r => r.Share === share) ? "warn" : "");
  list("shares", Array.from({length: report.AllShares}, (_, share) => html("span", toneOf(share), String(share))));
  list("restores", report.Restoring.map(r => html("div", "",
    html("span", "", `Restoring share ${r.Share}`),
    Object.assign(html("progress", ""), r.Size ? {max: r.Size, value: r.Done} : {}),
    faint(r.Size ? `${Math.floor((100 * r.Done) / r.Size)}% of ${short(r.Size)} offsets` : "finding its changelog"))));
}

function setPhase(name, phase) {
  const tone = {running: "good", complete: "good", restoring: "warn", stopping: "warn", retrying: "bad", failed: "bad", unreachable: "bad"}[phase];
  $("phase").className = `pill ${tone ?? ""}`;
  setText($("phase"), phase);
  document.title = `${name} · ${phase}`;
}

// begin starts afresh, since the process behind the address may be a new one, with another graph.
function begin(report) {
  reports = [];
  tiles.forEach(tile => (tile.trend = []));
  setText($("name"), report.ID);
  updateGraph = drawGraph($("graph"), report);
  $("state").replaceChildren(...report.States.map(s => Object.assign(new Option(`${s.Step} · ${s.State}`), {state: s})));
  for (const control of $("look-up").elements) control.disabled = !report.States.length;
  hintAtKey();
}

function draw(report) {
  if (report.StartedAt !== reports[0]?.StartedAt) begin(report);
  reports = [...reports.filter(r => secondsBetween(r.Now, report.Now) < 90).slice(1 - reportsForRate), report];
  // Between any two records a partition is quiet for a moment, which is no news.
  const holder = report.Partitions.find(p => p.HoldsTime);
  if (!holder?.QuietSince || secondsBetween(holder.QuietSince, report.Now) < 5) report.Stall = "";

  setPhase(report.ID, report.Phase);
  setText($("about"), `${report.AllShares ? "worker on Kafka" : "single process"} · up ${duration(secondsBetween(report.StartedAt, report.Now))}`);
  banner("trouble", report.Trouble);
  banner("stall", report.Stall.replace(/^e/, "E").replace(/\.\d+Z/, "Z"));
  list("tiles", tiles.map(tile => drawTile(tile, report)));
  drawShares(report);
  updateGraph(report, rateOf);
  list("partitions", report.Partitions.map(p => partitionRow(p, report)));
  setText($("more-partitions"), report.MorePartitions ? `and ${exact(report.MorePartitions)} more, with no more lag than these` : "");
  setText($("reasons"), Object.entries(report.Counts.DeadLetters).sort().map(([reason, n]) => `${exact(n)} ${reason}`).join(" · "));
  list("letters", report.Letters.map(letterRow), html("li", "faint", "None in this run."));
  list("failures", report.Failures.map(f => html("li", "", html("div", "", clock(f.At), f.Times > 1 && pill("bad", `${exact(f.Times)} times`)), html("pre", "", f.Text))),
    html("li", "faint", "None in this run."));
  const counters = Object.keys(report.Counts.Counters).sort();
  $("counters-card").hidden = !counters.length;
  list("counters", counters.map(name => html("tr", "", html("td", "wrap", name),
    html("td", "number faint", perSecond(rateOf(r => r.Counts.Counters[name] ?? 0))), html("td", "number", exact(report.Counts.Counters[name])))));
}

async function refresh() {
  let report;
  try {
    const response = await ask("report");
    if (!response.ok) throw new Error((await response.text()).trim());
    report = await response.json();
  } catch (error) {
    const last = reports.at(-1);
    banner("lost", `The pipeline does not answer (${error.message}).` + (last ? ` This is how it stood at ${utc(last.Now)} UTC.` : ""));
    setPhase(last?.ID ?? "Weir", "unreachable");
  }
  setTimeout(refresh, 1000);
  document.body.classList.toggle("is-lost", !report);
  if (report) {
    banner("lost", "");
    draw(report);
  }
}

const chosenState = () => $("state").selectedOptions[0]?.state;

function hintAtKey() {
  $("key").placeholder = chosenState() ? chosenState().KeyForm || "key" : "no step has a value, list or map";
}

async function lookUp(event) {
  event.preventDefault();
  const {Step, State} = chosenState();
  let text, tone = "bad";
  try {
    const response = await ask(`state/${encodeURIComponent(Step)}/${encodeURIComponent(State)}?${new URLSearchParams({key: $("key").value})}`);
    text = await response.text();
    [text, tone] = response.ok ? [indented(text), ""] : [text.trim(), "warn"];
  } catch (error) {
    text = error.message;
  }
  Object.assign($("found"), {textContent: text, className: `scroll tall ${tone}`, hidden: false});
}

$("state").addEventListener("change", hintAtKey);
$("look-up").addEventListener("submit", lookUp);
refresh();
