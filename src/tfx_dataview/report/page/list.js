// The list of features: search, sorting, the tree, the choice of data sets, and keys.

const data = JSON.parse(document.getElementById("data").textContent);
const [list, search, sort, log, legend, theme] =
  ["features", "search", "sort", "log", "legend", "theme"].map((id) => document.getElementById(id));
const COLOURS = 8;
const SHOWN_AT_FIRST = 5;
const DRAWN_AT_ONCE = 40;

const datasets = data.datasets.map((dataset, index) => ({ ...dataset, index, colour: null }));
const shownDatasets = () => datasets.filter((dataset) => dataset.colour !== null);
const collapsed = new Set();
const groups = new Map();
const featureOf = new Map();

// Rows are drawn as they come near the screen, which keeps thousands of them quick.
const nearby = new Set();
const observer = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) {
    const feature = featureOf.get(target);
    if (isIntersecting) nearby.add(feature);
    else nearby.delete(feature);
  }
  nearby.forEach(draw);
}, { root: document, rootMargin: "800px" });

function draw(feature) {
  if (!feature.drawn) drawFeature(feature, shownDatasets(), log.checked);
  feature.drawn = true;
}

function redraw() {
  for (const feature of data.features) feature.drawn = false;
  nearby.forEach(draw);
  drawFirstRows();
  drawShifts();
}

// The largest shifts get their chart at the top of the page, since a distance shows no direction.
function drawShifts() {
  for (const link of document.querySelectorAll("[data-kind=shifted] > ul .link")) {
    const charts = mainCharts(data.features[link.dataset.feature], shownDatasets(), { log: log.checked });
    link.parentNode.querySelector(".preview")?.remove();
    link.parentNode.append(element("div", { class: "preview" }, charts[0]?.[3]));
  }
}

function drawFirstRows() {
  [...list.querySelectorAll(".feature")].slice(0, DRAWN_AT_ONCE).forEach((node) => draw(featureOf.get(node)));
}

function setOpen(feature, open) {
  Object.assign(feature, { open, drawn: false });
  draw(feature);
}

function prepare(feature) {
  feature.button = element("button", { type: "button", class: "name", "aria-expanded": false });
  const row = element("div", { class: "row" }, element("div", { class: "identity" }, feature.button));
  feature.node = element("article", { class: "feature", "aria-label": feature.name }, row);
  const words = [feature.name, feature.type, ...feature.flags.map((flag) => flag.label), ...feature.labels];
  feature.words = words.join("\n").toLowerCase();
  feature.groups = feature.parents.map((_, i) => JSON.stringify(feature.parents.slice(0, i + 1)));
  row.addEventListener("click", (event) => {
    const selecting = event.target !== feature.button && String(getSelection());
    if (!selecting) setOpen(feature, !feature.open);
  });
  featureOf.set(feature.node, feature);
  observer.observe(feature.node);
}

function groupHeading(key, name, depth) {
  if (!groups.has(key)) {
    const style = { "--depth": depth };
    const heading = element("button", { type: "button", class: "group", style },
      name, " ", element("span", { class: "count" }));
    heading.addEventListener("click", () => {
      if (!collapsed.delete(key)) collapsed.add(key);
      arrange();
      heading.focus();
    });
    groups.set(key, heading);
  }
  groups.get(key).setAttribute("aria-expanded", !collapsed.has(key));
  return groups.get(key);
}

function placed(feature, label, depth) {
  if (feature.button.textContent !== label) feature.button.textContent = label;
  feature.node.style.setProperty("--depth", depth);
  return feature.node;
}

// The features come in tree order, so a heading is due before the first one under it.
function treeNodes(features) {
  const nodes = [];
  const sizes = new Map();
  for (const feature of features) {
    let visible = true;
    feature.groups.forEach((key, depth) => {
      if (visible && !sizes.has(key)) nodes.push(groupHeading(key, feature.parents[depth], depth));
      sizes.set(key, (sizes.get(key) ?? 0) + 1);
      visible &&= !collapsed.has(key);
    });
    if (visible) nodes.push(placed(feature, feature.leaf, feature.groups.length));
  }
  for (const [key, heading] of groups) heading.lastChild.textContent = sizes.get(key);
  return nodes;
}

const ORDERS = {
  attention: (a, b) => a.attention - b.attention,
  missing: (a, b) => b.missing - a.missing,
  shift: (a, b) => b.shift - a.shift,
  type: (a, b) => a.type.localeCompare(b.type),
};

function arrange() {
  const terms = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const found = data.features.filter((feature) => terms.every((term) => feature.words.includes(term)));
  const nodes = sort.value === "tree"
    ? treeNodes(found)
    : found.sort(ORDERS[sort.value]).map((feature) => placed(feature, feature.name, 0));
  list.replaceChildren();
  for (const node of nodes) list.append(node);
  list.hidden = !found.length;
  document.getElementById("no-match").hidden = found.length > 0 || !terms.length;
  const total = data.features.length.toLocaleString("en-US");
  document.getElementById("shown").textContent =
    terms.length ? `${found.length.toLocaleString("en-US")} of ${total}` : total;
  drawFirstRows();
}

// For a new search or order: were the page left scrolled, it would open mid-list.
function rearrange() {
  collapsed.clear();
  arrange();
  if (list.parentNode.getBoundingClientRect().top < 0) scrollToTop(list.parentNode, 0);
}

// Not scrollIntoView, which would also scroll a notebook that holds the page.
const scrollToTop = (node, margin) => scrollBy(0, node.getBoundingClientRect().top - margin);

function reveal(feature) {
  if (!feature.node.isConnected) {
    search.value = "";
    collapsed.clear();
    arrange();
  }
  setOpen(feature, true);
  feature.button.focus({ preventScroll: true });
  scrollToTop(feature.node, document.getElementById("toolbar").offsetHeight);
}

function choose(dataset, chosen) {
  dataset.colour = null;
  if (!chosen) return;
  const used = new Set(datasets.map((other) => other.colour));
  dataset.colour = [dataset.index % COLOURS, ...Array(COLOURS).keys()].find((colour) => !used.has(colour));
}

function updateLegend() {
  const count = shownDatasets().length;
  for (const dataset of datasets) {
    dataset.box.checked = dataset.colour !== null;
    dataset.box.disabled = !dataset.box.checked && count === COLOURS;
    dataset.box.style.setProperty("--series", `var(--series-${dataset.colour ?? 0})`);
  }
}

function buildLegend() {
  for (const dataset of datasets) {
    dataset.box = element("input", { type: "checkbox" });
    dataset.box.addEventListener("change", () => {
      choose(dataset, dataset.box.checked || shownDatasets().length === 1);
      updateLegend();
      redraw();
    });
    legend.append(element("label", { class: "control", title: dataset.name },
      dataset.box, element("b", {}, dataset.name),
      element("span", { class: "muted" }, dataset.examples.toLocaleString("en-US"))));
  }
  // The splits, and then the largest slices.
  const ranked = datasets.toSorted((a, b) => a.isSlice - b.isSlice || (a.isSlice && b.examples - a.examples));
  ranked.slice(0, SHOWN_AT_FIRST).forEach((dataset) => choose(dataset, true));
  legend.hidden = datasets.length < 2;
  updateLegend();
}

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const isDark = () => (document.documentElement.dataset.theme ?? (prefersDark.matches && "dark")) === "dark";
const labelTheme = () => { theme.textContent = isDark() ? "Light" : "Dark"; };

function moveFocus(step) {
  const buttons = [...list.querySelectorAll("button")];
  const next = buttons.indexOf(document.activeElement) + step;
  (next < 0 ? search : buttons[next])?.focus();
}

function actionFor({ key, target }) {
  if (target === search) {
    const clear = () => { search.value = ""; rearrange(); };
    return { Escape: clear, ArrowDown: () => moveFocus(1), Enter: () => moveFocus(1) }[key];
  }
  if (target === sort) return null;
  const arrows = list.contains(target) ? { arrowdown: () => moveFocus(1), arrowup: () => moveFocus(-1) } : {};
  return {
    ...arrows,
    "/": () => search.focus(),
    j: () => moveFocus(1),
    k: () => moveFocus(-1),
    l: () => log.click(),
    t: () => theme.click(),
  }[key.toLowerCase()];
}

search.addEventListener("input", rearrange);
sort.addEventListener("change", rearrange);
log.addEventListener("change", redraw);
prefersDark.addEventListener("change", labelTheme);
theme.addEventListener("click", () => {
  document.documentElement.dataset.theme = isDark() ? "light" : "dark";
  labelTheme();
});
document.getElementById("attention").addEventListener("click", ({ target }) => {
  if (target.dataset.feature) reveal(data.features[target.dataset.feature]);
});
addEventListener("keydown", (event) => {
  const action = !(event.ctrlKey || event.metaKey || event.altKey || event.isComposing) && actionFor(event);
  if (!action) return;
  event.preventDefault();
  action();
});
addEventListener("beforeprint", () => data.features.forEach(draw));

data.features.forEach(prepare);
buildLegend();
labelTheme();
arrange();
drawShifts();
document.documentElement.classList.add("ready");
