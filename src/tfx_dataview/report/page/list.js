// The list of features: search, sorting, the tree, and keys.

const [list, search, sort, log, theme, tools] =
  ["features", "search", "sort", "log", "theme", "toolbar"].map((id) => document.getElementById(id));
const DRAWN_AT_ONCE = 40;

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
  drawRows(0, DRAWN_AT_ONCE);
  drawShifts();
}

// The largest shifts get their chart at the top of the page, since a distance shows no direction.
function drawShifts() {
  for (const link of document.querySelectorAll("[data-kind=shifted] > ul .link")) {
    const chart = shiftChart(data.features[link.dataset.feature], shownDatasets(), { log: log.checked });
    link.parentNode.querySelector(".preview")?.remove();
    link.parentNode.append(element("div", { class: "preview" }, chart));
  }
}

function drawRows(start, end) {
  [...list.querySelectorAll(".feature")].slice(start, end).forEach((node) => draw(featureOf.get(node)));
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

// By the greatest figure among the data sets that are shown.
function byShown(figure) {
  const shown = shownDatasets();
  const most = (feature) => Math.max(...shown.map(({ index }) => figure(feature, index)));
  return (a, b) => most(b) - most(a);
}

const ORDERS = {
  attention: () => (a, b) => a.attention - b.attention,
  missing: () => byShown((feature, index) => feature.summaries[index]?.missing ?? 1),
  shift: () => byShown((feature, index) => feature.shifts[index]),
  type: () => (a, b) => a.type.localeCompare(b.type),
};

function arrange() {
  const terms = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const found = data.features.filter((feature) => terms.every((term) => feature.words.includes(term)));
  const nodes = sort.value === "tree"
    ? treeNodes(found)
    : found.sort(ORDERS[sort.value]()).map((feature) => placed(feature, feature.name, 0));
  list.replaceChildren();
  for (const node of nodes) list.append(node);
  list.hidden = !found.length;
  document.getElementById("no-match").hidden = found.length > 0 || !terms.length;
  const total = data.features.length.toLocaleString("en-US");
  document.getElementById("shown").textContent =
    terms.length ? `${found.length.toLocaleString("en-US")} of ${total}` : total;
  drawRows(0, DRAWN_AT_ONCE);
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
  scrollToTop(feature.node, covered());
}

const covered = () => (getComputedStyle(tools).position === "sticky" ? tools.offsetHeight : 0);

// A browser takes what lies under the toolbar to be in view.
function keepInView({ target }) {
  if (!target.matches(":focus-visible")) return;
  const feature = featureOf.get(target.closest(".feature"));
  if (feature) draw(feature);
  const node = target.closest(".row") ?? target;
  const { top, bottom } = node.getBoundingClientRect();
  if (top < covered()) scrollToTop(node, covered());
  else if (bottom > innerHeight) scrollBy(0, Math.min(bottom - innerHeight, top - covered()));
}

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const isDark = () => (document.documentElement.dataset.theme ?? (prefersDark.matches && "dark")) === "dark";
const labelTheme = () => { theme.textContent = isDark() ? "Light" : "Dark"; };

function moveFocus(step) {
  const buttons = [...list.querySelectorAll("button")];
  const active = featureOf.get(document.activeElement.closest(".feature"))?.button ?? document.activeElement;
  const next = buttons.indexOf(active) + step;
  if (next < 0) search.focus();
  else buttons[next]?.focus({ preventScroll: true });
}

// A browser's own glide can stop short, since rows change height as it passes them.
function jumpToEnd() {
  drawRows(-DRAWN_AT_ONCE);
  scrollTo(0, document.documentElement.scrollHeight);
}

function actionFor({ key, target, shiftKey }) {
  if (target === search) {
    const clear = () => { search.value = ""; rearrange(); };
    const firstMatch = () => list.querySelector(".name")?.focus({ preventScroll: true });
    return { Escape: clear, ArrowDown: () => moveFocus(1), Enter: firstMatch }[key];
  }
  if (target === sort) return null;
  const arrows = list.contains(target) ? { arrowdown: () => moveFocus(1), arrowup: () => moveFocus(-1) } : {};
  return {
    ...arrows,
    "/": () => search.focus(),
    home: !shiftKey && (() => scrollTo(0, 0)),
    end: !shiftKey && jumpToEnd,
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
  // All of a finding is its link, but for a chart that has figures to give.
  const link = !target.closest("figure") && target.closest("li, [data-change]")?.querySelector(".link");
  if (link && (target === link || !String(getSelection()))) reveal(data.features[link.dataset.feature]);
});
list.addEventListener("focusin", keepInView);
addEventListener("keydown", (event) => {
  const action = !(event.ctrlKey || event.metaKey || event.altKey || event.isComposing) && actionFor(event);
  if (!action) return;
  event.preventDefault();
  action();
});
addEventListener("beforeprint", () => data.features.forEach(draw));

data.features.forEach(prepare);
buildLegend(() => {
  if (sort.value === "missing" || sort.value === "shift") arrange();
  redraw();
});
document.querySelectorAll("#attention figure").forEach(addReadout);
labelTheme();
arrange();
drawShifts();
document.documentElement.classList.add("ready");
