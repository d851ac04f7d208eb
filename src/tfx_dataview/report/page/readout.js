// Gives a chart's figures without a hover: a tap picks the nearest mark, and the arrow keys go on.

function addReadout(figure) {
  const marks = [...figure.querySelectorAll("[data-figures]")];
  if (!marks.length) return figure;
  const readout = element("output", { class: "readout" });
  let current = -1;
  function pick(index) {
    marks[current]?.classList.remove("picked");
    current = Math.max(0, Math.min(index, marks.length - 1));
    marks[current].classList.add("picked");
    readout.textContent = marks[current].dataset.figures.replaceAll("\n", " · ");
  }
  figure.addEventListener("click", ({ clientX: x, clientY: y }) => {
    const gaps = marks.map((mark) => {
      const { left, right, top, bottom } = mark.getBoundingClientRect();
      return Math.hypot(Math.max(left - x, 0, x - right), Math.max(top - y, 0, y - bottom));
    });
    pick(gaps.indexOf(Math.min(...gaps)));
  });
  figure.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!step || event.altKey || event.metaKey) return;
    event.preventDefault();
    pick(current + step);
  });
  figure.tabIndex = 0;
  figure.append(readout);
  return figure;
}
