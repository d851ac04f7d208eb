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
  if (feature.drawn) return;
  feature.drawn = true;
  keepingPlace(feature.node, () => drawFeature(feature, shownDatasets(), log.checked));
}

function redraw() {
  for (const feature of data.features) feature.drawn = false;
  nearby.forEach(draw);
  drawFirstRows();
  drawFindings();
}

function drawFirstRows() {
  [...list.querySelectorAll(".feature")].slice(0, DRAWN_AT_ONCE).forEach((node) => draw(featureOf.get(node)));
}

// A jump would miss, since rows change height when they first come near the screen.
function layOutAround(node) {
  const nodes = [...list.children];
  const at = nodes.indexOf(node);
  for (const near of nodes.slice(Math.max(0, at - DRAWN_AT_ONCE / 2), at + DRAWN_AT_ONCE / 2)) {
    near.classList.add("laid-out");
    if (featureOf.has(near)) draw(featureOf.get(near));
  }
}

function setOpen(feature, open) {
  Object.assign(feature, { open, drawn: false });
  draw(feature);
}

function prepare(feature) {
  feature.button = element("button", { type: "button", class: "name", "aria-expanded": false });
  const row = element("div", { class: "row" }, element("div", { class: "identity" }, feature.button));
  feature.node = element("article", { class: "feature", "aria-label": feature.name }, row);
  const common = feature.parts?.[0].charts.find((chart) => chart.title === "Commonest values")?.lines ?? [];
  const values = [...feature.labels, ...common.map(([value]) => value)];
  const words = [feature.name, feature.type, ...feature.flags.map((flag) => flag.label), ...values];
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

// On any day.
function mostMissing(feature) {
  const shares = feature.parts[0].charts.find((chart) => chart.title === "Shares");
  return Math.max(...everyDay(shares?.lines[0][1] ?? 0));
}

const ORDERS = {
  attention: () => (a, b) => a.attention - b.attention,
  missing: () => (datasets.length
    ? byShown((feature, index) => feature.summaries[index]?.missing ?? 1)
    : (a, b) => mostMissing(b) - mostMissing(a)),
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
  layOutAround(feature.node);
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
  const buttons = [...list.querySelectorAll(".name, .group")];
  const active = featureOf.get(document.activeElement.closest(".feature"))?.button ?? document.activeElement;
  const next = buttons.indexOf(active) + step;
  if (next < 0) search.focus();
  else buttons[next]?.focus({ preventScroll: true });
}

function jumpToStart() {
  document.querySelector("h1").focus({ preventScroll: true });
  scrollTo(0, 0);
}

function jumpToEnd() {
  layOutAround(list.lastChild);
  [...list.querySelectorAll(".name, .group")].at(-1)?.focus({ preventScroll: true });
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
    home: !shiftKey && jumpToStart,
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
list.addEventListener("click", ({ target }) => {
  if (!target.matches(".parts button")) return;
  const feature = featureOf.get(target.closest(".feature"));
  feature.part = Number(target.value);
  setOpen(feature, true);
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
labelTheme();
arrange();
