// One feature's row and its opened detail. `shown` lists the chosen data sets: {index, name, colour}.

// The chosen data sets for which `pick` finds something, merged with what it found.
function seriesOf(feature, shown, pick) {
  return shown.flatMap((dataset) => {
    const summary = feature.summaries[dataset.index];
    const found = summary && pick(summary);
    return found ? [{ ...dataset, ...found }] : [];
  });
}

function briefTable(feature, shown) {
  const kind = (column) => (column === "std dev" ? "minor" : column === "top" ? "words" : "");
  const cell = (tag, column, text, extra = "") => element(tag, {
    class: `${kind(column)} ${extra}`, colspan: column === "top" ? 3 : null, title: text,
  }, text);
  const rows = shown.map((dataset) => {
    const summary = feature.summaries[dataset.index];
    const cells = summary
      ? feature.columns.map((column) => cell("td", column, summary.brief[column] ?? "–",
        column === "missing" && summary.mostlyMissing ? "alarm" : ""))
      : element("td", { class: "words alarm", colspan: 5 }, `absent from ${dataset.name}`);
    return element("tr", {}, element("td", {}, data.datasets.length > 1 ? dot(dataset) : null), cells);
  });
  const head = feature.columns.map((column) => cell("th", column, column));
  return element("table", { class: feature.dates ? "brief dates" : "brief" }, element("tr", {}, element("td", {}), head), rows);
}

function mainCharts(feature, shown, options) {
  const bars = seriesOf(feature, shown, (summary) => summary.histogram);
  const top = seriesOf(feature, shown, (summary) => summary.top);
  const charts = [];
  if (bars.length) charts.push(["Histogram", "share of values", bars, histogram(feature.axis, bars, { ...options, dates: feature.dates })]);
  if (top.length) charts.push(["Top values", "share of values", top, topValues(feature.labels, top, options)]);
  return charts;
}

function quantileCharts(feature, shown, options) {
  const curves = [["Quantiles", "without min and max", (summary) => summary.quantiles]];
  const lengths = feature.summaries.flatMap((summary) => Object.keys(summary?.lengths ?? {}));
  for (const name of new Set(lengths)) {
    curves.push([name, "quantiles", (summary) => summary.lengths?.[name]]);
  }
  return curves.flatMap(([title, note, pick]) => {
    const series = seriesOf(feature, shown, pick);
    const dates = feature.dates && title === "Quantiles";
    return series.length ? [[title, note, series, quantiles(series, { ...options, dates })]] : [];
  });
}

// The chart of what shifted between the splits: values, list lengths or the missing share.
function shiftChart(feature, shown, options) {
  if (feature.shifted === "missing share") {
    const series = seriesOf(feature, shown, (summary) =>
      ({ shares: [summary.missing, 1 - summary.missing], counts: [] }));
    return topValues(["missing", "present"], series, options);
  }
  const charts = feature.shifted === "list length"
    ? quantileCharts(feature, shown, options).filter(([title]) => title !== "Quantiles")
    : mainCharts(feature, shown, options);
  return charts[0]?.[3];
}

function factsTable(feature, shown) {
  const columns = shown.map((dataset) => new Map(feature.summaries[dataset.index]?.facts ?? []));
  const labels = new Set(columns.flatMap((facts) => [...facts.keys()]));
  const head = shown.map((dataset) => element("th", { scope: "col" }, dot(dataset), dataset.name));
  const rows = [...labels].map((label) => element("tr", {},
    element("th", { scope: "row" }, label),
    columns.map((facts) => element("td", {}, facts.get(label) ?? "–"))));
  return element("div", { class: "scroll" }, element("table", { class: "facts" },
    element("thead", {}, element("tr", {}, element("td", {}), head)), element("tbody", {}, rows)));
}

function detail(feature, shown, log) {
  const options = { log, large: true };
  const charts = [...mainCharts(feature, shown, options), ...quantileCharts(feature, shown, options)];
  const figures = charts.map(([title, note, series, chart]) => {
    const notes = [note, log && "log scale", series.some((one) => one.estimated) && "≈ estimated"];
    const caption = element("figcaption", {}, title, element("span", {}, notes.filter(Boolean).join(", ")));
    return addReadout(element("figure", {}, caption, chart));
  });
  return element("div", { class: "detail" },
    factsTable(feature, shown), element("div", { class: "charts" }, figures));
}

// A feature of a check: its findings, its figures over the days, and those of the checked period.
// A part of the data, such as the split that failed, has its own data sets.
function judgedDetail(feature, shown, log) {
  const part = feature.parts[feature.part ?? 0];
  const own = part.datasets?.map((index) => ({ ...datasets[index], colour: datasets[index].colour ?? index % COLOURS })) ?? shown;
  const findings = feature.flags.map(({ label, severity, text }) =>
    element("p", {}, element("span", { class: `flag ${severity}` }, label), " ", text));
  const choices = feature.parts.map((each, value) =>
    element("button", { type: "button", class: "control", value, "aria-pressed": each === part }, each.title));
  const days = element("div", { class: "over-days" }, findings,
    choices.length > 1 ? element("div", { class: "parts", role: "group", "aria-label": "Data to show" }, choices) : null,
    part.charts.length ? daysOf(feature, part, log) : null);
  const now = own.some(({ index }) => feature.summaries[index]) ? [detail(feature, own, log)] : [];
  if (part.charts.length) now[0]?.prepend(element("h3", {}, "The checked period"));
  return days.firstChild ? [days, ...now] : now;
}

// Draws all but the name, which is there from the start and keeps the keyboard's focus.
function drawFeature(feature, shown, log) {
  const row = feature.node.firstChild;
  const identity = row.firstChild;
  for (const kept of [feature.button, identity, row]) {
    while (kept.nextSibling) kept.nextSibling.remove();
  }
  const flags = feature.flags.map(({ label, severity, text }) =>
    element("span", { class: `flag ${severity}`, title: text }, label));
  identity.append(element("div", { class: "tags" },
    element("span", { title: feature.shape ? "type, and the length of its lists" : null }, `${feature.type}${feature.dates ? ", UTC" : ""} ${feature.shape}`), flags));
  if (datasets.length) {
    row.append(briefTable(feature, shown), mainCharts(feature, shown, { log })[0]?.[3] ?? element("div", {}));
  } else {
    row.append(...feature.parts[0].charts.slice(0, 2).map((chart) => overDays(chart, { log, failed: feature.failed })));
  }
  if (feature.open) feature.node.append(...(feature.parts ? judgedDetail(feature, shown, log) : [detail(feature, shown, log)]));
  feature.button.setAttribute("aria-expanded", Boolean(feature.open));
}
