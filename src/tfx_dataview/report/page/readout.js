// Gives a chart's figures without a hover: a tap picks the nearest mark, and the arrow keys go on.

// Gives `figure` the method `pick`, and the index `picked`. A user's choice is also an event.
function makePickable(figure, count, nearest, show) {
  figure.picked = -1;
  figure.pick = (index) => {
    figure.picked = Math.max(0, Math.min(index, count - 1));
    show(figure.picked);
  };
  function choose(index) {
    figure.pick(index);
    figure.dispatchEvent(new Event("pick", { bubbles: true }));
  }
  figure.addEventListener("click", (event) => choose(nearest(event)));
  figure.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!step || event.altKey || event.metaKey) return;
    event.preventDefault();
    choose(figure.picked + step);
  });
  figure.tabIndex = 0;
  return figure;
}

const indexOfLeast = (numbers) => numbers.indexOf(Math.min(...numbers));

function addReadout(figure) {
  const marks = [...figure.querySelectorAll("[data-figures]")];
  if (!marks.length) return figure;
  const readout = element("output", { class: "readout" });
  const nearest = ({ clientX: x, clientY: y }) => indexOfLeast(marks.map((mark) => {
    const { left, right, top, bottom } = mark.getBoundingClientRect();
    return Math.hypot(Math.max(left - x, 0, x - right), Math.max(top - y, 0, y - bottom));
  }));
  figure.append(readout);
  return makePickable(figure, marks.length, nearest, (index) => {
    marks.forEach((mark, at) => mark.classList.toggle("picked", at === index));
    readout.textContent = marks[index].dataset.figures.replaceAll("\n", " · ");
  });
}

// Runs `redraw`, which replaces the charts in `holder`. What was picked and focused stays so.
function keepingPlace(holder, redraw) {
  const stops = () => [...holder.querySelectorAll("figure, .parts button")];
  const before = stops();
  const focus = before.indexOf(document.activeElement);
  redraw();
  const after = stops();
  if (after.length === before.length) {
    before.forEach(({ picked }, at) => picked >= 0 && after[at].pick?.(picked));
  }
  after[Math.min(focus, after.length - 1)]?.focus({ preventScroll: true });
}
