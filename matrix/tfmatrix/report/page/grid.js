"use strict";
// Text from a run only ever enters the page as a text node.
const cells = JSON.parse(document.getElementById("data").textContent);
const grid = document.getElementById("grid");
const dialog = document.getElementById("cell");
const buttons = [...grid.querySelectorAll("button")];

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat().filter((child) => child));
  return element;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const block = (text) => html("pre", { tabindex: 0 }, text);
const section = (title, ...children) => [html("h3", {}, title), ...children.flat()];
const settings = (cell) => Object.entries(cell.axes).map(([key, value]) => `${key}=${value}`).join(" ");

function plot({ title, x: unit, lines, mark }) {
  const points = lines.flatMap((line) => line.points);
  const span = (axis) => [Math.min(...points.map((p) => p[axis])), Math.max(...points.map((p) => p[axis]))];
  const [[x0, x1], [y0, y1]] = [span(0), span(1)];
  const logarithmic = y0 > 0 && y1 / y0 > 30;
  const scale = logarithmic ? Math.log : (value) => value;
  const x = (value) => 52 + (262 * (value - x0)) / (x1 - x0 || 1);
  const y = (value) => 116 - (108 * (scale(value) - scale(y0))) / (scale(y1) - scale(y0) || 1);
  const label = (left, top, anchor, text) => svg("text", { x: left, y: top, "text-anchor": anchor }, text);
  const number = (value) => String(Number(value.toPrecision(3)));
  const curve = (line, index) =>
    svg("polyline", { class: index ? "other" : "own", points: line.points.map((p) => `${x(p[0])},${y(p[1])}`).join(" ") });
  return html("figure", {},
    html("figcaption", {}, html("b", {}, title), logarithmic && " (log scale)", lines[1] && `; dashed: ${lines[1].name}`),
    svg("svg", { viewBox: "0 0 320 136", role: "img", "aria-label": `${title}, between ${number(y0)} and ${number(y1)}` },
      svg("path", { class: "frame", d: "M52 4V120H316" }),
      mark >= x0 && mark <= x1 && mark && svg("line", { class: "mark", x1: x(mark), x2: x(mark), y1: 4, y2: 120 }),
      lines.map(curve).reverse(),
      label(48, 13, "end", number(y1)), label(48, 119, "end", number(y0)),
      label(52, 133, "start", number(x0)), label(316, 133, "end", `${unit} ${Math.round(x1)}`)));
}

function difference({ name, difference: rows, locked }) {
  const intro = html("p", {}, `The nearest passing cell has ${name}.`);
  if (!rows.length) return [intro, locked && html("p", {}, "Its packages are the same as this cell's.")];
  const row = (tag, words) => html("tr", {}, words.map((word) => html(tag, {}, word)));
  return [intro, html("table", {}, row("th", ["Package", "Passing", "This cell"]), rows.map((words) => row("td", words)))];
}

function open(cell) {
  const paragraphs = (lines) => lines.map((line) => html("p", {}, line));
  const measures = Object.entries(cell.measures || {}).map(([name, value]) => `${name} = ${Number(value.toPrecision(4))}`);
  const content = html("div", {},
    html("h2", { id: "cell-title" }, `${cell.word}: ${cell.scenario}`),
    html("p", { class: "quiet" }, `${settings(cell)}. ${cell.facts}`),
    paragraphs(cell.story),
    cell.notes.length + measures.length > 0 && section("Notes", paragraphs([...cell.notes, ...measures])),
    cell.plots?.length > 0 && html("div", { class: "plots" }, cell.plots.map(plot)),
    cell.rerun && section("Run it again", block(cell.rerun)),
    cell.why && section("Find where it begins, and what makes it pass", block(cell.why)),
    cell.stacks && section("Stacks", block(cell.stacks)),
    cell.log && section("The end of the log", block(cell.log)),
    cell.nearest && section("What differs from a pass", difference(cell.nearest)),
    cell.libraries?.length > 0 && section("CUDA libraries that were loaded", block(cell.libraries.join("\n"))),
    cell.folder && html("p", { class: "quiet" }, `The whole log and the other files are in ${cell.folder}.`));
  dialog.lastElementChild.replaceWith(content);
  dialog.showModal();
  dialog.scrollTop = 0;
}

// One cell at a time is in the tab order, so that Tab does not have to cross thousands.
let current = null;
function makeCurrent(button) {
  if (current) current.tabIndex = -1;
  current = button;
  if (current) current.tabIndex = 0;
}

function neighbour(button, down, across) {
  let row = button.closest("tr");
  let column = button.parentElement.cellIndex;
  for (;;) {
    if (down) row = down > 0 ? row.nextElementSibling : row.previousElementSibling;
    column += across;
    if (!row?.cells[column]) return null;
    const found = row.cells[column].querySelector("button:not([hidden])");
    if (found) return found;
  }
}

grid.addEventListener("click", (event) => {
  const button = event.target.closest("button");
  if (!button) return;
  makeCurrent(button);
  open(cells[button.dataset.cell]);
});
grid.addEventListener("keydown", (event) => {
  const move = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
  const next = move && event.target.matches("button") && neighbour(event.target, ...move);
  if (!next) return;
  event.preventDefault();
  makeCurrent(next);
  next.focus();
});

const searchable = cells.map((cell) => [cell.scenario, cell.word, settings(cell), ...cell.story].join(" ").toLowerCase());
function filter() {
  const words = document.getElementById("search").value.toLowerCase().split(/\s+/);
  const status = document.getElementById("status").value;
  const chosen = [...document.querySelectorAll("select[data-axis]")].filter((select) => select.value)
    .map((select) => [select.dataset.axis, select.selectedOptions[0].dataset.value]);
  const fits = (cell, number) =>
    (!status || cell.status === status || (status === "trouble" && !["pass", "skip"].includes(cell.status))) &&
    chosen.every(([key, value]) => (key === "scenario" ? cell.scenario : cell.axes[key]) === value) &&
    words.every((word) => searchable[number].includes(word));
  for (const button of buttons) button.hidden = !fits(cells[button.dataset.cell], button.dataset.cell);
  const shown = buttons.filter((button) => !button.hidden);
  const rows = new Set(shown.map((button) => button.parentElement.parentElement));
  for (const row of grid.tBodies[0].rows) row.hidden = !rows.has(row);
  document.getElementById("count").textContent = `${shown.length} of ${cells.length} cells`;
  if (!current || current.hidden) makeCurrent(shown[0]);
}
document.getElementById("filters").addEventListener("input", filter);
document.getElementById("filters").addEventListener("submit", (event) => event.preventDefault());
filter();
