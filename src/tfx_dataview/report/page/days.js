// Charts over the days. They share `data.timeline`, in which period i lies at `places[i]`.
// A chart has `lines`, each a name and its figures, and may have a `band` or be drawn as `bars`.

const lastDay = () => data.timeline.places.length - 1;
const dayName = (day) => (data.timeline.weekdays[day] ?? "") + data.timeline.names[day];
// A figure that never changes is given once.
const everyDay = (figures) => (Array.isArray(figures) ? figures : data.timeline.places.map(() => figures));

// Maps figures to 0..1 from the top, and back. Bars, shares and sizes that vary much start at 0.
function heightScale(chart, figures, log) {
  let [low, high] = figures.length ? [Math.min(...figures), Math.max(...figures)] : [0, 0];
  if (chart.bars || chart.unit === "share" || (chart.unit !== "time" && low < high / 2)) {
    [low, high] = [Math.min(low, 0), Math.max(high, 0)];
  }
  if (chart.unit === "share" && !high) high = 1;
  // asinh is a logarithm that also takes zero and negative values.
  const unit = Math.max(Math.min(...figures.filter(Boolean).map(Math.abs)), high / 1e12, -low / 1e12);
  const [warp, unwarp] = log && chart.unit !== "time" && unit < Infinity
    ? [(v) => Math.asinh(v / unit), (v) => Math.sinh(v) * unit] : [(v) => v / 2, (v) => v * 2];
  const span = warp(high) - warp(low);
  const to = (figure) => (span ? (warp(high) - warp(figure)) / span : chart.bars ? 1 : 0.5);
  return { low, high, to, middle: unwarp(warp(low) + span / 2) };
}

// How to write the labels of the upright axis, and a day's figure.
function formatsOf(unit, { low, high }) {
  if (unit === "share") return { tick: percent, write: percent };
  if (unit === "time") return { tick: tickFormat(low, high, true), write: (time) => tickFormat(time, time, true)(time) };
  const count = (value) => Math.round(value).toLocaleString("en-US");
  const size = Math.max(-low, high);
  const compact = size >= 1e7 && size < 1e15 && high - low > size / 20
    && ((value) => value.toLocaleString("en-US", { notation: "compact", maximumSignificantDigits: 3 }));
  if (unit === "count") return { tick: compact || count, write: count };
  return { tick: compact || tickFormat(low, high), write: tickFormat(low, high, false, 4) };
}

// The runs of neighbouring days that all of `rows` have a figure for.
function runsOf(...rows) {
  const { places } = data.timeline;
  const has = (day) => day >= 0 && rows.every((row) => row[day] !== null);
  const runs = [];
  places.forEach((place, day) => {
    if (!has(day)) return;
    if (has(day - 1) && places[day - 1] === place - 1) runs.at(-1).push(day);
    else runs.push([day]);
  });
  return runs;
}

function marksOf(chart, lines, band, scale, { failed, large }) {
  const { places } = data.timeline;
  const point = (figures) => (day) => `${places[day] + 0.5},${scale.to(figures[day]).toFixed(4)}`;
  if (chart.bars) {
    return lines[0].figures.map((figure, day) => {
      if (figure === null) return null;
      const [end, base] = [scale.to(figure), scale.to(0)];
      const height = figure ? Math.max(Math.abs(base - end), 0.015) : 0;
      const y = Math.max(0, Math.min(figure > 0 ? base - height : base, 1 - height));
      return element("rect", { class: failed.includes(day) ? "bar failed" : "bar", x: places[day] + 0.1, width: 0.8, y, height });
    });
  }
  const outline = (run) => `M${[...run.map(point(band[0])), ...run.toReversed().map(point(band[1]))].join("L")}Z`;
  const drawn = lines.map((line) => {
    const runs = runsOf(line.figures).map((run) => run.map(point(line.figures)));
    // A line cannot show a day that stands alone.
    const dots = runs.filter((run) => run.length === 1 || (large && places.at(-1) < 45)).flat();
    return [
      element("path", { class: "line", d: runs.map((run) => `M${run.join("L")}`).join(""), style: painted(line) }),
      element("path", { class: "line dots", d: dots.map((dot) => `M${dot}h0`).join(""), style: painted(line) }),
    ];
  });
  return [band && element("path", { class: "band", d: runsOf(...band).map(outline).join("") }), ...drawn.reverse()];
}

// The ends, and where the periods are dates, three more for a chart that is wide enough.
function dateTicks() {
  const { places, names, isDated } = data.timeline;
  const width = places.at(-1) + 1;
  const inner = (isDated ? [0.25, 0.5, 0.75] : []).map((at) => {
    const day = indexOfLeast(places.map((place) => Math.abs(place + 0.5 - at * width)));
    const place = (places[day] + 0.5) / width;
    const style = { left: `${place * 100}%` };
    return Math.abs(place - at) > 0.06 ? null : element("span", { class: at === 0.5 ? "half" : "quarter", style }, names[day]);
  });
  return element("div", { class: "axis dates" },
    element("span", {}, names[0]), inner, lastDay() ? element("span", {}, names.at(-1)) : null);
}

// A `large` chart gives the figures of one day, which the user can pick. `failed` lists days.
function overDays(chart, { log, large, failed }) {
  const { places } = data.timeline;
  const width = places.at(-1) + 1;
  const lines = chart.lines.map(([name, figures], colour) => ({ name, colour, figures: everyDay(figures) }));
  const band = chart.band?.map(everyDay);
  const known = [...lines.map((line) => line.figures), ...(band ?? [])].flat().filter((figure) => figure !== null);
  const scale = heightScale(chart, known, log);

  const gaps = places.slice(1).map((place, before) => place - places[before] > 1
    ? element("i", { class: "gap", style: { left: `${(places[before] + 1) / width * 100}%`, width: `${(place - places[before] - 1) / width * 100}%` } }) : null);
  const column = (kind, day) => element("i", { class: kind, style: { left: `${(places[day] + 0.5) / width * 100}%`, width: `${100 / width}%` } });
  const label = `${chart.title}, from ${dayName(0)} to ${dayName(lastDay())}`;
  const area = element("div", { class: "area" }, gaps, failed.map((day) => column("day failed", day)),
    element("svg", { viewBox: `0 0 ${width} 1`, preserveAspectRatio: "none", role: "img", "aria-label": label },
      marksOf(chart, lines, band, scale, { failed, large })));
  const { tick, write } = formatsOf(chart.unit, scale);
  const heights = scale.low === scale.high ? [scale.low] : [scale.low, ...(large ? [scale.middle] : []), scale.high];
  const key = (line, text) => element("span", {}, lines.length > 1 || band ? dot(line) : null, element("bdi", {}, line.name), text);
  const notes = large ? log && chart.unit !== "time" ? element("span", {}, "log scale") : null : lines.map((line) => key(line));
  const figure = element("figure", { class: large ? "days" : "days small" },
    element("figcaption", {}, chart.title, notes),
    element("div", { class: "plot" }, axis(known.length ? heights.map(tick) : [], "upright"), area, dateTicks()));
  if (!large) return figure;

  const figuresOf = (day) => [
    element("b", {}, dayName(day)),
    ...lines.map((line) => key(line, `${line.name === "≈" ? "" : " "}${line.figures[day] === null ? "–" : write(line.figures[day])}`)),
    ...(band && band[0][day] !== null ? [element("span", {}, `middle 80% ${write(band[0][day])} to ${write(band[1][day])}`)] : []),
  ];
  const nearest = ({ clientX }) => {
    const { left, width: pixels } = area.getBoundingClientRect();
    return indexOfLeast(places.map((place) => Math.abs(place + 0.5 - (clientX - left) / pixels * width)));
  };
  area.addEventListener("pointermove", (event) => {
    area.title = figuresOf(nearest(event)).map((part) => part.textContent).join("\n");
  });
  const readout = element("output", { class: "readout" });
  figure.append(readout);
  makePickable(figure, places.length, nearest, (day) => {
    area.querySelector(".cursor")?.remove();
    area.prepend(column("day cursor", day));
    readout.replaceChildren(...figuresOf(day));
  });
  figure.pick(lastDay());
  return figure;
}

// The charts of one part of a feature's data. A day that is picked in one is picked in all.
function daysOf(feature, part, log) {
  const charts = part.charts.map((chart) => [chart, feature.failed]);
  if (!part.datasets) charts.push([data.timeline.examples, data.timeline.failed]);
  const figures = charts.map(([chart, failed]) => overDays(chart, { log, large: true, failed }));
  const pickAll = () => figures.forEach((figure) => figure.pick(feature.day));
  const holder = element("div", { class: "charts" }, figures);
  holder.addEventListener("pick", ({ target }) => {
    feature.day = target.picked;
    pickAll();
  });
  feature.day ??= lastDay();
  pickAll();
  return holder;
}
