// The top of the page: the findings' charts, the way to a feature and back, and the calendar.

const attention = document.getElementById("attention");
const links = [...attention.querySelectorAll(".link")];
const dayButtons = [...attention.querySelectorAll("#calendar button")];
const dayCards = [...attention.querySelectorAll("#days > .card")];
const examples = document.getElementById("examples");

// The largest shifts get their chart at the top of the page, since a distance shows no direction.
function drawShifts() {
  for (const link of document.querySelectorAll("[data-kind=shifted] > ul .link")) {
    const chart = shiftChart(data.features[link.dataset.feature], shownDatasets(), { log: log.checked });
    link.parentNode.querySelector(".preview")?.remove();
    link.parentNode.append(element("div", { class: "preview" }, chart));
  }
}

// The days that a card is about: in a check, the checked one.
const daysOfCard = (node) => JSON.parse(node?.closest("[data-change]")?.querySelector(".trend")?.dataset.failed ?? null) ?? [lastDay()];

function drawFindings() {
  const options = { log: log.checked, large: true };
  keepingPlace(attention, () => {
    drawShifts();
    for (const holder of attention.querySelectorAll(".trend")) {
      const failed = daysOfCard(holder);
      holder.replaceChildren(overDays(JSON.parse(holder.dataset.chart), { ...options, failed }));
      holder.firstChild.pick(failed[0]);
    }
    examples?.replaceChildren(overDays(data.timeline.examples, { ...options, failed: data.timeline.failed }));
  });
}

function follow(link) {
  const feature = data.features[link.dataset.feature];
  if (feature.parts) {
    const day = dayCards.indexOf(link.closest(".card"));
    Object.assign(feature, { part: Number(link.dataset.part), day: day < 0 ? daysOfCard(link)[0] : day });
  }
  reveal(feature);
}

function showDay(day) {
  dayCards.forEach((card, at) => { card.hidden = at !== day; });
  dayButtons.forEach((button, at) => {
    button.tabIndex = at === day ? 0 : -1;
    button.setAttribute("aria-pressed", at === day);
  });
  examples.firstChild.pick(day);
  // On a narrow screen the months are one row.
  const month = dayButtons[day].parentNode;
  const { scrollLeft, clientWidth } = month.parentNode;
  if (dayButtons[day].offsetLeft < scrollLeft || dayButtons[day].offsetLeft + dayButtons[day].offsetWidth > scrollLeft + clientWidth) {
    month.parentNode.scrollLeft = month.offsetLeft - 2;
  }
}

attention.addEventListener("click", ({ target }) => {
  if (dayButtons.includes(target)) return showDay(dayButtons.indexOf(target));
  // All of a finding is its link, but for a chart that has figures to give.
  const link = !target.closest("figure, .records") && target.closest("li, [data-change]")?.querySelector(".link");
  if (!link || (target !== link && String(getSelection()))) return;
  const index = links.indexOf(link);
  history.replaceState({ index, left: scrollY }, "");
  history.pushState({ index }, "");
  follow(link);
});
addEventListener("popstate", ({ state }) => {
  const link = links[state?.index];
  if (!link) return;
  if (state.left === undefined) return follow(link);
  const day = dayCards.indexOf(link.closest(".card"));
  if (day >= 0) showDay(day);
  link.focus({ preventScroll: true });
  scrollTo(0, state.left);
});
document.getElementById("calendar")?.addEventListener("keydown", (event) => {
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -7, ArrowDown: 7 }[event.key];
  if (!step || event.altKey || event.metaKey) return;
  event.preventDefault();
  const { places } = data.timeline;
  const from = dayButtons.indexOf(event.target);
  const wanted = places[from] + step;
  const day = step > 0 ? places.findIndex((place) => place >= wanted) : places.findLastIndex((place) => place <= wanted);
  if (day < 0) return;
  showDay(day);
  dayButtons[day].focus();
});

drawFindings();
document.documentElement.classList.add("ready");
if (dayButtons.length) {
  examples.addEventListener("pick", ({ target }) => showDay(target.picked));
  showDay(data.timeline.failed[0] ?? lastDay());
}
