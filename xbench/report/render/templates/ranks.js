// Draws a `RankChart` of blocks.py, with only the learners that are ticked. svg.py draws it for a page without scripts.

const RANKS = {width: 525, top: 56, row: 23, bottom: 74, margin: 14, letter: 7.6, column: 70, longestName: 22};
const [INK, QUIET, ACCENT, FAINT] = ["#1c2229", "#5c6670", "#0072b2", "#9cc3dd"];

function showRanks(figure) {
  const panels = JSON.parse(figure.dataset.panels);
  const shown = panels.map((panel) => ({...panel, rows: panel.rows.filter((row) => isShown(row.variant))}));
  const lines = Math.max(...shown.map((panel) => panel.rows.length));
  figure.replaceChildren(...shown.map((panel) => rankPanel(panel, lines)), figure.querySelector("figcaption"));
}

function rankPanel({title, headings, rows, learners}, lines) {
  const {width, top, margin, longestName} = RANKS;
  const shortened = (name) => (name.length > longestName ? `${name.slice(0, 10)}…${name.slice(11 - longestName)}` : name);
  const left = 2 * margin + RANKS.letter * Math.max(0, ...rows.map((row) => shortened(row.name).length));
  const right = width - margin - RANKS.column * headings.length;
  const axis = top + RANKS.row * lines;
  const xOf = (rank) => left + (right - left - margin) * (rank - 1) / (learners - 1);

  const text = (x, y, words, style) => svgElement("text", {x, y, dy: "0.35em", fill: INK, ...style}, words);
  const small = (x, y, words, anchor) => text(x, y, words, {fill: QUIET, "font-size": 11.5, "text-anchor": anchor});
  const line = (x1, y1, x2, y2, style) => svgElement("line", {x1, y1, x2, y2, ...style});
  const bar = (x1, x2, y) => line(x1, y, x2, y, {stroke: ACCENT, "stroke-width": 7, opacity: 0.3});
  const meanDot = (cx, cy) => svgElement("circle", {cx, cy, r: 5, fill: ACCENT});
  const smallDot = (cx, cy) => svgElement("circle", {cx, cy, r: 2.7, fill: FAINT});
  const columnEnd = (position) => right + RANKS.column * (position + 1);

  const step = [1, 2, 5, 10, 20, 50].find((each) => learners / each <= 6) ?? 100 * Math.ceil(learners / 600);
  const ticks = Array.from({length: learners}, (_, rank) => rank + 1).filter((rank) => rank === 1 || rank % step === 0);
  const parts = [
    text(margin, 20, title, {"font-weight": "bold", "font-size": 13.5}),
    ...headings.map((words, position) => small(columnEnd(position), top - 11, words, "end")),
    ...ticks.map((rank) => line(xOf(rank), top, xOf(rank), axis + 4, {stroke: "#e2e2e2"})),
    ...ticks.map((rank) => small(xOf(rank), axis + 13, String(rank), "middle")),
    small((left + right) / 2, axis + 30, `Rank among ${learners} learners`, "middle"),
    meanDot(110, axis + 55), small(122, axis + 55, "Mean rank", "start"),
    smallDot(210, axis + 55), small(220, axis + 55, "One data set", "start"),
    bar(315, 337, axis + 55), small(345, axis + 55, "95% interval", "start"),
  ];
  for (const [position, row] of rows.entries()) {
    const y = top + RANKS.row * (position + 0.5);
    const weight = {"font-weight": row.is_best ? "bold" : "normal"};
    parts.push(
      text(margin, y, shortened(row.name), weight),
      bar(...row.interval.map(xOf), y),
      ...row.ranks.map((rank) => smallDot(xOf(rank), y)),
      meanDot(xOf(row.ranks.reduce((sum, rank) => sum + rank) / row.ranks.length), y),
      ...row.cells.map((words, column) => text(columnEnd(column), y, words, {...weight, "text-anchor": "end"})),
    );
  }
  const font = {"font-family": "Helvetica, Arial, sans-serif", "font-size": 12.5};
  const paper = svgElement("rect", {width, height: axis + RANKS.bottom, fill: "white"});
  return svgElement("svg", {viewBox: `0 0 ${width} ${axis + RANKS.bottom}`, role: "img", "aria-label": title, ...font}, paper, ...parts);
}
