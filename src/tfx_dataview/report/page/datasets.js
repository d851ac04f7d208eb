// The choice of data sets to draw, and the key to their colours.

const data = JSON.parse(document.getElementById("data").textContent);
const COLOURS = 8;
const SHOWN_AT_FIRST = 5;

const datasets = data.datasets.map((dataset, index) => ({ ...dataset, index, colour: null }));
const shownDatasets = () => datasets.filter((dataset) => dataset.colour !== null);

function choose(dataset, chosen) {
  dataset.colour = null;
  if (!chosen) return;
  const used = new Set(datasets.map((other) => other.colour));
  dataset.colour = [dataset.index % COLOURS, ...Array(COLOURS).keys()].find((colour) => !used.has(colour));
}

function updateLegend() {
  const shown = shownDatasets();
  for (const dataset of datasets) {
    dataset.box.checked = dataset.colour !== null;
    dataset.box.disabled = !dataset.box.checked && shown.length === COLOURS;
    dataset.box.style.setProperty("--series", `var(--series-${dataset.colour ?? 0})`);
  }
  document.getElementById("key").replaceChildren(
    ...shown.map((dataset) => element("span", {}, dot(dataset), element("bdi", {}, dataset.name))));
}

function buildLegend(onChange) {
  const legend = document.getElementById("legend");
  const changed = () => { updateLegend(); onChange(); };
  for (const dataset of datasets) {
    // Else Back would restore the ticks, and not what is drawn.
    dataset.box = element("input", { type: "checkbox", autocomplete: "off" });
    dataset.box.addEventListener("change", () => {
      choose(dataset, dataset.box.checked || shownDatasets().length === 1);
      changed();
    });
    const only = element("button", { type: "button", class: "only", "aria-label": `Only ${dataset.name}` }, "only");
    only.addEventListener("click", () => {
      for (const other of datasets) choose(other, false);
      choose(dataset, true);
      changed();
    });
    const label = element("label", {}, dataset.box, element("b", {}, dataset.name),
      element("span", { class: "muted" }, dataset.examples.toLocaleString("en-US")));
    legend.append(element("div", { class: "control" }, label, datasets.length > 2 ? only : null));
  }
  // The splits, and then the largest slices.
  const ranked = datasets.toSorted((a, b) => a.isSlice - b.isSlice || (a.isSlice && b.examples - a.examples));
  ranked.slice(0, SHOWN_AT_FIRST).forEach((dataset) => choose(dataset, true));
  legend.hidden = datasets.length < 2;
  // A long legend scrolls, and so cannot be the key as well.
  legend.classList.toggle("long", datasets.length > SHOWN_AT_FIRST);
  updateLegend();
}
