// The page's controls: choosing what to show, sorting tables and hiding learners.

const data = JSON.parse(document.getElementById("data").textContent);
const MARKS = {best: "*", tied: "~", "": ""};
const MAX_SERIES = 10;
const hidden = new Set();
const charts = new Map();  // for each element, the chart that it shows
const stale = new Set(), onScreen = new Set();

// Strings become text nodes, so a user's text is never read as markup.
function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function swatch(variant) {
  const {colour, marker} = data.looks[variant];
  const made = element("i", {style: `color: ${colour}`, ariaHidden: true});
  made.dataset.marker = MARKERS[marker].symbol;
  return made;
}

// Charts are drawn only once they are in view.
const observer = new IntersectionObserver((entries) => {
  for (const {target, isIntersecting} of entries) onScreen[isIntersecting ? "add" : "delete"](target.querySelector(".live"));
  drawStale();
}, {rootMargin: "200px"});

function setChart(figure, chart) {
  const target = figure.querySelector(".live");
  charts.set(target, chart);
  stale.add(target);
  observer.observe(figure);
  drawStale();
}

function drawStale() {
  for (const target of onScreen) if (stale.delete(target)) drawChart(target, charts.get(target));
}

function learnerSwitch(variant, label) {
  const box = element("input", {type: "checkbox", checked: !hidden.has(variant), value: variant});
  box.onchange = () => {
    hidden[box.checked ? "delete" : "add"](variant);
    for (const other of document.querySelectorAll(".switches input")) other.checked = !hidden.has(other.value);
    for (const target of charts.keys()) stale.add(target);
    showChoice();
  };
  return element("label", {}, box, swatch(variant), label);
}

function makeSortable(table) {
  const headings = [...[...table.tHead.rows].at(-1).cells];
  for (const [position, heading] of headings.entries()) {
    const button = element("button", {type: "button", title: "Sort by this column"}, ...heading.childNodes);
    button.onclick = () => {
      const order = heading.ariaSort === "ascending" ? "descending" : "ascending";
      for (const each of headings) each.ariaSort = each === heading ? order : null;
      sortRows(table.tBodies[0], position, order === "ascending" ? 1 : -1);
    };
    heading.append(button);
  }
}

// Cells without a figure go last in both directions, and the grey rows stay under the learners.
function sortRows(body, position, sign) {
  const learners = [...body.rows].filter((row) => "variant" in row.dataset);
  const rows = (learners.length ? learners : [...body.rows]).map((row) => {
    const cell = row.cells[position];
    return {row, text: cell.textContent, value: parseFloat(cell.dataset.value ?? cell.textContent.replace("<0.001", "0"))};
  });
  const byText = position === 0 || rows.every(({value}) => Number.isNaN(value));
  rows.sort((a, b) => byText
    ? sign * a.text.localeCompare(b.text, undefined, {numeric: true})
    : Number.isNaN(a.value) - Number.isNaN(b.value) || sign * (a.value - b.value) || 0);
  body.prepend(...rows.map(({row}) => row));
}

const explorer = document.getElementById("explorer");
const select = (name) => explorer.querySelector(`select[name=${name}]`);

// Keeps the reader's choice if the new data set has it too.
function setOptions(name, names, fallback) {
  const chosen = select(name).dataset.chosen;
  select(name).replaceChildren(...names.map((each) => new Option(each, each)));
  select(name).value = names.includes(chosen) ? chosen : fallback;
  select(name).parentElement.hidden = !names.length;
}

function showDataset() {
  const dataset = data.datasets[select("dataset").selectedIndex];
  const costs = dataset.costs.filter((cost) => cost.axis).map((cost) => cost.heading);
  setOptions("level", dataset.levels.map((level) => level.name), dataset.level);
  setOptions("metric", dataset.metrics.map((metric) => metric.name), dataset.metric);
  setOptions("cost", costs, costs[0]);
  explorer.querySelector(".learners").replaceChildren(...dataset.learners.map((each) => learnerSwitch(each.variant, each.label)));
  explorer.querySelector(".notes").replaceChildren(...dataset.notes.map((note) => element("li", {}, note)));
  const caveats = dataset.caveats.map((caveat) => element("p", {className: "caveat"}, element("b", {}, "Caution: "), caveat));
  explorer.querySelector(".caveats").replaceChildren(...(data.datasets.length > 1 ? caveats : []));
  showChoice();
}

// See `_column` in sections/explorer.py.
function standings(dataset, level) {
  return dataset.columns[level][select("metric").selectedIndex].map((line) => {
    const [position, text, mark, spread, low, high, p] = line.split("|");
    return {...dataset.learners[position], position, text, mark, spread, low, high, p};
  });
}

function showChoice() {
  const dataset = data.datasets[select("dataset").selectedIndex];
  const rows = standings(dataset, select("level").selectedIndex);
  explorer.querySelector(".scroll").replaceChildren(choiceTable(dataset, rows));
  for (const each of document.querySelectorAll("[data-variant]")) each.hidden = hidden.has(each.dataset.variant);
  setChart(explorer.querySelector("figure"), choiceChart(dataset, rows.filter((row) => !hidden.has(row.variant))));
}

function choiceTable(dataset, rows) {
  const metric = dataset.metrics[select("metric").selectedIndex];
  const headings = ["Learner", metric.title, "95% interval", "p against the best", ...dataset.costs.map((cost) => cost.heading)];
  const head = element("tr", {}, ...headings.map((text, position) => element("th", {className: position ? "" : "text"}, text)));
  const body = rows.map((row) => {
    const figure = element("td", {className: row.mark}, row.text, element("sup", {}, MARKS[row.mark]));
    if (row.spread) figure.append(element("small", {}, `±${row.spread}`));
    const costs = dataset.costs.map((cost) => {
      const [text, value] = cost.cells[row.position];
      const cell = element("td", {}, text);
      cell.dataset.value = value;
      return cell;
    });
    const name = element("th", {scope: "row"}, swatch(row.variant), row.label);
    const line = element("tr", {}, name, figure, element("td", {}, row.low && `${row.low} to ${row.high}`), element("td", {}, row.p), ...costs);
    line.dataset.variant = row.variant;
    return line;
  });
  const table = element("table", {className: "wide"}, element("thead", {}, head), element("tbody", {}, ...body));
  makeSortable(table);
  return table;
}

// The chosen metric against the level and against the chosen cost, as a `Chart` of blocks.py.
function choiceChart(dataset, rows) {
  const number = (text) => (Number.isNaN(parseFloat(text)) ? null : parseFloat(text));
  const trace = (variant, shape, x, cells) => ({
    variant, shape, x, marked: null, y: cells.map((cell) => number(cell.text)),
    band: [cells.map((cell) => number(cell.low)), cells.map((cell) => number(cell.high))],
  });
  const y = {title: dataset.metrics[select("metric").selectedIndex].title, limits: [null, null]};
  const legend = rows.slice(0, MAX_SERIES);
  const panels = [];
  if (dataset.levels.length > 1) {
    const levels = dataset.levels.map((level, position) => ({...level, rows: standings(dataset, position)}));
    const traces = legend.flatMap(({variant}) => ["line", "points"].map((shape) => {
      const some = levels.filter((level) => (level.name === "given") === (shape === "points"));
      return trace(variant, shape, some.map((level) => level.x), some.map((level) => level.rows.find((row) => row.variant === variant)));
    }));
    const ticks = Object.fromEntries(levels.map((level) => [level.x, level.name]));
    panels.push({x: {title: "Labels revealed", ticks, limits: [null, null]}, y, traces: traces.filter((each) => each.x.length)});
  }
  const cost = dataset.costs.find((each) => each.heading === select("cost").value);
  if (cost) {
    const traces = rows.filter((row) => cost.cells[row.position][1]).reverse().map((row) => {
      const [text, value] = cost.cells[row.position];
      return {...trace(row.variant, "points", [value], [row]), x_names: [text]};
    });
    panels.push({x: cost.axis, y, traces});
  }
  return {legend, panels};
}

for (const table of document.querySelectorAll("table")) makeSortable(table);
for (const figure of document.querySelectorAll("figure[data-chart]")) {
  const svg = new XMLSerializer().serializeToString(figure.querySelector("svg"));
  const link = figure.querySelector("a[download]");
  Object.assign(link, {href: URL.createObjectURL(new Blob([svg], {type: "image/svg+xml"})), hidden: false});
  setChart(figure, data.charts[figure.dataset.chart]);
}
if (explorer) {
  select("dataset").append(...data.datasets.map((dataset) => new Option(dataset.title)));
  select("dataset").parentElement.hidden = data.datasets.length < 2;
  select("dataset").onchange = showDataset;
  for (const name of ["level", "metric", "cost"]) {
    select(name).onchange = () => {
      select(name).dataset.chosen = select(name).value;
      showChoice();
    };
  }
  for (const each of document.querySelectorAll("#explorer, nav [hidden]")) each.hidden = false;
  showDataset();
}
