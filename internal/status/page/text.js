// Making elements and spelling numbers. A string only ever becomes a text node, never markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.filter(Boolean));
  return element;
}

export const html = (tag, className, ...children) => fill(document.createElement(tag), {class: className}, children);
export const svg = (tag, attributes, ...children) => fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// Leaving text that is the same alone keeps a selection of it.
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

const compact = new Intl.NumberFormat("en", {notation: "compact", maximumSignificantDigits: 3});
export const exact = n => n.toLocaleString("en");
export const short = n => compact.format(n < 100 ? Math.round(n * 10) / 10 : n);
export const perSecond = n => `${short(n)}/s`;
export const amount = (n, unit) => (unit === "bytes" ? bytes(n) : short(n));

export function bytes(n) {
  const power = Math.min(Math.floor(Math.log2(Math.max(n, 1)) / 10), 4);
  return `${Number((n / 1024 ** power).toPrecision(3))} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

export function duration(seconds) {
  if (seconds < 1) return `${Number((seconds * 1000).toPrecision(2))} ms`;
  if (seconds < 60) return `${Number(seconds.toPrecision(2))} s`;
  const [large, small, size, parts] = seconds < 3600 ? ["min", "s", 1, 60] : seconds < 86400 ? ["h", "min", 60, 60] : ["d", "h", 3600, 24];
  const count = Math.floor(seconds / size);
  return `${exact(Math.floor(count / parts))} ${large} ${count % parts} ${small}`;
}

export const isTime = text => /^\d/.test(text ?? "");
export const secondsBetween = (from, to) => (Date.parse(to) - Date.parse(from)) / 1000;
export const utc = time => new Date(time).toISOString().slice(0, 19).replace("T", " ");
export const delay = seconds => `${duration(Math.abs(seconds))} ${seconds < 0 ? "ahead" : "behind"}`;

// indented lays JSON out without parsing it, which would round a large integer.
export function indented(json) {
  let depth = 0;
  const line = () => "\n" + "  ".repeat(depth);
  return json.trim().replace(/"(?:[^"\\]|\\.)*"|\{\}|\[\]|[{}[\],:]/g, token => {
    switch (token) {
      case "{": case "[": depth++; return token + line();
      case "}": case "]": depth--; return line() + token;
      case ",": return token + line();
      case ":": return ": ";
      default: return token[0] === '"' ? JSON.stringify(JSON.parse(token)) : token;
    }
  });
}
