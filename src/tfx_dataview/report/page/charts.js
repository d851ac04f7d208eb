// Charts. Each takes `series`: a list of {name, colour, ...its own data}, one per data set.
// Text from data reaches the page only through `element`, as text nodes and attribute values.

function element(tag, attributes, ...children) {
  const node = ["svg", "line", "polyline", "circle", "title"].includes(tag)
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
function tickFormat(low, high, dates) {
  if (dates && low >= -62135596800 && high < 253402300800) { // The years 1 to 9999.
    const length = high - low > 20 * 86400 ? 10 : high - low > 1200 ? 16 : 19;
    return (value) => new Date(value * 1000).toISOString().slice(0, length).replace("T", " ");
  }
  const size = Math.max(Math.abs(low), Math.abs(high));
  const extra = high > low ? Math.floor(Math.log10(size / (high / 2 - low / 2) / 2)) : 3;
  const digits = Math.min(17, 3 + Math.max(0, extra || 0));
  return (value) => {
    const magnitude = Math.abs(value);
    if (magnitude >= 1e15 || (value && magnitude < 1e-4)) {
      return value.toExponential(digits - 1).replace(/\.?0*e/, "e");
    }
    const whole = magnitude >= 1 ? Math.floor(Math.log10(magnitude)) + 1 : 0;
    return value.toLocaleString("en-US", { maximumSignificantDigits: Math.max(digits, whole) });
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
    const bars = crowded ? [] : series.map((one) =>
      element("i", { style: painted(one, { height: barSize(one.shares[i], scale) }) }));
    const title = tooltip(range, series, (one) => percent(one.shares[i]));
    const isTail = (below && i === 0) || (above && i === ranges.length - 1);
    return element("div", { class: isTail ? "bucket tail" : "bucket", title }, bars);
  });
  const shape = low === high ? "single" : buckets.length > 15 ? "dense" : "";
  const label = large ? buckets.map((bucket) => bucket.title).join("; ") : "histogram";
  const bars = element("div", { class: `bars ${shape}`, role: "img", "aria-label": label }, buckets);
  if (crowded) bars.append(outlines(series, scale));
  const ends = [(below ? "<" : "") + tick(low), above ? `≥${tick(high)}` : tick(last(edges.length - 2))];
  const ticks = axis(low === high ? [tick(low)] : ends);
  if (!large) return element("div", {}, bars, ticks);
  if (low < high) ticks.append(...innerTicks(edges, below, ranges.length, whole, tick));
  const upright = axis([0, 0.5, 1].map((at) => percent(scale.from(at))), "upright");
  return element("div", { class: "plot" }, upright, bars, ticks);
}

// Many data sets side by side would get bars too thin to see, so each becomes a line.
function outlines(series, scale) {
  const lines = series.map((one) => {
    const points = one.shares.map((share, i) => `${i + 0.5},${share > 0 ? 1 - scale.to(share) : 1}`);
    return element("polyline", { points: points.join(" "), style: painted(one) });
  });
  const viewBox = `0 0 ${series[0].shares.length} 1`;
  return element("svg", { viewBox, preserveAspectRatio: "none" }, lines.reverse());
}

// Labels at the roundest edges that leave room for each other. A single integer's is under its bar.
function innerTicks(edges, below, bars, whole, tick) {
  const width = edges[1] - edges[0];
  const letter = bars / 44; // The width of one, in bars.
  const room = letter * Math.max(...edges.map((edge) => tick(edge).length + 3));
  const stride = 2 ** Math.max(0, Math.ceil(Math.log2(room)));
  return edges.flatMap((edge, i) => {
    const at = i + below + (whole && width === 1 ? 0.5 : 0);
    const clear = (end) => letter * (tick(end).length + tick(edge).length / 2 + 2);
    const fits = at >= clear(edges[0]) && at <= bars - clear(edges.at(-1)) && Math.round(edge / width) % stride === 0;
    return fits ? [element("span", { class: "tick", style: { left: `${(at / bars) * 100}%` } }, tick(edge))] : [];
  });
}

// A share of null means that the value is not among those stored for that data set.
function topValues(labels, series, { log, large }) {
  const scale = shareScale(series, log);
  const rows = labels.slice(0, large ? labels.length : 4).map((label, i) => {
    const share = (one) => (one.shares[i] === null ? "–" : percent(one.shares[i]));
    const title = tooltip(label, series, (one) =>
      one.shares[i] === null ? "not among its top values" : `${share(one)} (${one.counts[i]})`);
    const bars = series.map((one) =>
      element("i", { style: painted(one, { width: barSize(one.shares[i], scale) }) }));
    const shares = series.slice(0, large && series.length <= 3 ? 3 : 1).map(share);
    return [
      element("span", { title }, label),
      element("div", { class: "track", title }, bars),
      element("span", { class: "share" }, shares.join(" · ")),
    ];
  });
  return element("div", { class: "top", style: { "--count": series.length } }, rows);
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
        element("circle", { cx: x(point), cy: y(point), r, style },
          element("title", {}, describe(one, point))),
      ];
    }));
  const label = series.flatMap((one) => one.points.map((p) => describe(one, p))).join("; ");
  const middle = unwarp(warp(low) + span / 2);
  const shares = last > first ? [first, (first + last) / 2, last] : [first];
  return element("div", { class: "plot" },
    axis(span ? [low, middle, high].map(tick) : ["", tick(low), ""], "upright"),
    element("svg", { role: "img", "aria-label": label }, marks),
    axis(shares.map(percent)));
}
