// Charts. Each takes `series`: a list of {name, colour, ...its own data}, one per data set.
// Text from data reaches the page only through `element`, as text nodes and attribute values.

function element(tag, attributes, ...children) {
  const node = ["svg", "line", "polyline", "path", "circle", "rect", "title"].includes(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style") Object.entries(value).forEach((pair) => node.style.setProperty(...pair));
    else if (value != null) node.setAttribute(name, value);
  }
  for (const child of children.flat(2)) if (child != null) node.append(child);
  return node;
}

const painted = (series, style) => ({ "--series": `var(--series-${series.colour})`, ...style });

function percent(share) {
  if (share > 0.999 && share < 1) return ">99.9%";
  return `${Number((share * 100).toPrecision(share < 0.1 ? 2 : 3))}%`;
}

// Returns a formatter with enough digits to tell values apart between `low` and `high`.
// With `dates`, values are seconds since 1970, and are shown in UTC.
function tickFormat(low, high, dates, least = 3) {
  if (dates && low >= -62135596800 && high < 253402300800) { // The years 1 to 9999.
    const length = high - low > 20 * 86400 ? 10 : high - low > 1200 ? 16 : 19;
    return (value) => new Date(value * 1000).toISOString().slice(0, length).replace("T", " ");
  }
  const size = Math.max(Math.abs(low), Math.abs(high));
  const extra = high > low ? Math.floor(Math.log10(size / (high / 2 - low / 2) / 2)) : 3;
  const digits = Math.min(17, least + Math.max(0, extra || 0));
  return (value) => {
    const magnitude = Math.abs(value);
    if (magnitude >= 1e15 || (value && magnitude < 1e-4)) {
      return value.toExponential(digits - 1).replace(/\.?0*e/, "e");
    }
    const whole = magnitude >= 1 ? Math.floor(Math.log10(magnitude)) + 1 : 0;
    const maximumSignificantDigits = Math.max(digits, whole);
    // Years have no comma.
    return (value + 0).toLocaleString("en-US", { maximumSignificantDigits, useGrouping: "min2" });
  };
}

// Maps shares to 0..1 and back. On a log scale a single value still makes a visible bar.
function shareScale(series, log) {
  const shares = series.flatMap((one) => one.shares).filter((share) => share > 0);
  const top = shares.length ? shares.reduce((a, b) => Math.max(a, b)) : 1;
  if (!log) return { to: (share) => share / top, from: (position) => position * top };
  const floor = shares.reduce((a, b) => Math.min(a, b), top) / 4;
  return {
    to: (share) => Math.log(share / floor) / Math.log(top / floor),
    from: (position) => floor * (top / floor) ** position,
  };
}

const barSize = (share, scale) => (share > 0 ? `max(1px, ${scale.to(share) * 100}%)` : "0");
const axis = (labels, kind = "") =>
  element("div", { class: `axis ${kind}` }, labels.map((label) => element("span", {}, label)));
const dot = (dataset) =>
  element("span", { class: "dot", style: painted(dataset), title: dataset.name });
const tooltip = (heading, series, describe) =>
  [heading, ...series.map((one) => `${one.name}: ${describe(one)}`)].join("\n");

// `below` and `above` say that the first and the last share are tails, outside the edges.
function histogram({ edges, whole, below, above }, series, { log, large, dates }) {
  const scale = shareScale(series, log);
  const [low, high] = [edges[0], edges.at(-1)];
  const tick = tickFormat(low, high, dates);
  const last = (i) => (whole ? edges[i + 1] - 1 : edges[i + 1]);
  const ranges = edges.slice(1).map((_, i) =>
    (edges[i] === last(i) ? tick(edges[i]) : `${tick(edges[i])} to ${tick(last(i))}`));
  if (below) ranges.unshift(`below ${tick(low)}`);
  if (above) ranges.push(`${tick(high)} and above`);
  const crowded = series.length > 2 && series.length * ranges.length > 48;
  const buckets = ranges.map((range, i) => {
    const isGuess = (one) => one.guessed?.includes(i);
    const bars = crowded ? [] : series.map((one) => element("i", {
      class: isGuess(one) ? "guessed" : null, style: painted(one, { height: barSize(one.shares[i], scale) }),
    }));
    const title = tooltip(range, series, (one) => (isGuess(one) ? "≈" : "") + percent(one.shares[i]));
    const isTail = (below && i === 0) || (above && i === ranges.length - 1);
    return element("div", { class: isTail ? "bucket tail" : "bucket", title, "data-figures": title }, bars);
  });
  const shape = low === high ? "single" : buckets.length > 15 ? "dense" : "";
  const label = large ? buckets.map((bucket) => bucket.title).join("; ") : "histogram";
  const bars = element("div", { class: `bars ${shape}`, role: "img", "aria-label": label }, buckets);
  if (crowded) bars.append(outlines(series, scale));
  const ticks = low === high ? axis([tick(low)]) : ticksOf({ edges, whole, below, above }, tick, large);
  if (!large) return element("div", {}, bars, ticks);
  const upright = axis([0, 0.5, 1].map((at) => percent(scale.from(at))), "upright");
  return element("div", { class: "plot" }, upright, bars, ticks);
}

// Many data sets side by side would get bars too thin to see, so each becomes a line.
function outlines(series, scale) {
  const lines = series.map((one) => {
    const points = one.shares.map((share, i) => `${i + 0.5},${share > 0 ? 1 - scale.to(share) : 1}`);
    // Dotted all along, and solid between the buckets that are known.
    const isKnown = (i) => i >= 0 && !one.guessed?.includes(i);
    const d = points.map((point, i) => (isKnown(i - 1) && isKnown(i) ? "L" : "M") + point).join("");
    return [element("polyline", { points: points.join(" "), style: painted(one) }), element("path", { d, style: painted(one) })];
  });
  const viewBox = `0 0 ${series[0].shares.length} 1`;
  return element("svg", { viewBox, preserveAspectRatio: "none" }, lines.reverse());
}

// Labels that leave room for each other: first 0, then the ends, and in a large chart the roundest
// edges between them. Places are in bars. A single integer's label is under its bar.
function ticksOf({ edges, whole, below, above }, tick, large) {
  const width = edges[1] - edges[0];
  const count = edges.length - 1 + below + above;
  const letter = count / (large ? 44 : 24);
  const isSingles = whole && width === 1;
  const marks = (isSingles ? edges.slice(0, -1) : edges).map((value, i) =>
    ({ value, text: tick(value), at: i + below + (isSingles ? 0.5 : 0) }));
  const [first, last] = [marks[0], marks.at(-1)];
  if (below) Object.assign(first, { text: `<${first.text}`, at: 0 });
  if (above) Object.assign(last, { text: `≥${tick(edges.at(-1))}`, at: count });
  else if (whole && !isSingles) last.text = tick(last.value - 1);
  const inner = marks.slice(1, -1);
  const zero = inner.filter((mark) => mark.value === 0);
  if (!zero.length && first.value < 0 && last.value > 0) {
    zero.push({ text: "0", at: below + (0 - edges[0]) / width });
  }
  const room = letter * Math.max(...marks.map((mark) => mark.text.length + 3));
  const stride = 2 ** Math.max(0, Math.ceil(Math.log2(room)));
  const round = large ? inner.filter((mark) => Math.round(mark.value / width) % stride === 0) : [];
  const placed = [];
  for (const { text, at } of [...zero, first, last, ...round]) {
    const size = letter * text.length;
    const from = Math.max(0, Math.min(at - size / 2, count - size));
    const isClear = (other) => from > other.from + other.size + letter || other.from > from + size + letter;
    if (placed.every(isClear)) placed.push({ text, at, from, size });
  }
  return element("div", { class: "axis placed" }, placed.sort((a, b) => a.at - b.at).map(({ text, at, from, size }) => {
    const [place, lean] = from <= 0 ? [0, 0] : from >= count - size ? [1, 1] : [at / count, 0.5];
    return element("span", { style: { left: `${place * 100}%`, translate: `${-lean * 100}%` } }, text);
  }));
}

// A line for each value and data set. A share of null means that the value is not among those
// stored for that data set.
function topValues(labels, series, { log, large }) {
  const scale = shareScale(series, log);
  const most = large ? labels.length : Math.max(1, Math.min(4, Math.floor(10 / series.length)));
  const rows = labels.slice(0, most).map((label, i) => {
    const share = (one) => (one.shares[i] === null ? "–" : percent(one.shares[i]));
    const title = tooltip(label, series, (one) =>
      one.shares[i] === null ? "not among its top values" : share(one) + (one.counts[i] ? ` (${one.counts[i]})` : ""));
    const lines = series.map((one) => element("div", { style: painted(one) },
      element("i", { style: { width: barSize(one.shares[i], scale) } }),
      element("span", { class: "share" }, series.length > 1 ? dot(one) : null, share(one))));
    return [element("span", { title }, label), element("div", { class: "track", title, "data-figures": title }, lines)];
  });
  return element("div", { class: "top" }, rows);
}

// Each series has `points`: [share of values at or below, value].
function quantiles(series, { log, dates }) {
  const all = series.flatMap((one) => one.points);
  const extent = (i) => [Math.min(...all.map((p) => p[i])), Math.max(...all.map((p) => p[i]))];
  const [[first, last], [low, high]] = [extent(0), extent(1)];
  // asinh is a logarithm that also takes zero and negative values.
  const [warp, unwarp] = log ? [Math.asinh, Math.sinh] : [(v) => v / 2, (v) => v * 2];
  const span = warp(high) - warp(low);
  const x = ([share]) => `${last > first ? ((share - first) / (last - first)) * 100 : 50}%`;
  const y = ([, value]) => `${span ? (1 - (warp(value) - warp(low)) / span) * 100 : 50}%`;
  const tick = tickFormat(low, high, dates);
  const describe = (one, [share, value]) => `${one.name}, ${percent(share)}: ${tick(value)}`;
  const marks = series.flatMap((one, order) =>
    one.points.map((point, i) => {
      const before = one.points[Math.max(0, i - 1)];
      const style = painted(one);
      // Later series are drawn smaller, so that equal ones do not hide each other.
      const r = Math.max(2.5, 4.5 - 1.5 * order);
      return [
        element("line", { x1: x(before), y1: y(before), x2: x(point), y2: y(point), style }),
        element("circle", { cx: x(point), cy: y(point), r, style, "data-figures": describe(one, point) },
          element("title", {}, describe(one, point))),
      ];
    }));
  const label = series.flatMap((one) => one.points.map((p) => describe(one, p))).join("; ");
  const zero = span ? -warp(low) / span : 0;
  const [at, inner] = zero > 0.1 && zero < 0.9 ? [zero, 0] : [0.5, unwarp(warp(low) + span / 2)];
  const upright = axis(span ? [low, inner, high].map(tick) : ["", tick(low), ""], "upright");
  upright.children[1].style.setProperty("--lift", at - 0.5);
  const shares = last > first ? [first, (first + last) / 2, last] : [first];
  return element("div", { class: "plot" },
    upright,
    element("svg", { role: "img", "aria-label": label }, marks),
    axis(shares.map(percent)));
}
