// The page reads well without this. It adds sorting, filtering and the charts' read-outs.
// Text only ever goes into the page as text nodes.
"use strict";

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function sortBy(header) {
  const body = header.closest("table").tBodies[0];
  const sign = header.ariaSort === "ascending" ? -1 : 1;
  for (const other of header.parentNode.cells) other.ariaSort = null;
  header.ariaSort = sign > 0 ? "ascending" : "descending";
  const collator = new Intl.Collator(document.documentElement.lang, { numeric: true });
  const keyed = [...body.rows].map((row) => {
    const cell = row.cells[header.cellIndex];
    return { row, text: cell.textContent, order: Number(cell.dataset.order ?? 0) };
  });
  // Blanks stay last in either direction.
  keyed.sort((a, b) => isNaN(a.order) - isNaN(b.order) || sign * (a.order - b.order || collator.compare(a.text, b.text)));
  body.append(...keyed.map(({ row }) => row));
}

function filterBy(input) {
  const wanted = input.value.trim().toLowerCase();
  const subject = (table) => table.tHead.rows[0].cells[0].textContent;
  const own = subject(input.parentNode.querySelector("table"));
  // An overview has several tables of the same symbols.
  const tables = [...input.closest("main, article").querySelectorAll("table")].filter((t) => subject(t) === own);
  for (const row of tables.flatMap((table) => [...table.tBodies[0].rows])) {
    row.hidden = !row.cells[0].textContent.toLowerCase().includes(wanted);
  }
}

const cursor = element("div", "cursor");
const tip = element("div", "tip");
const parsed = new WeakMap();

function readoutsOf(plot) {
  if (!parsed.has(plot)) {
    const [labels, ...rows] = JSON.parse(plot.dataset.readouts);
    parsed.set(plot, [labels, rows.map(([name, style, values]) => [name, style, values.split("|")])]);
  }
  return parsed.get(plot);
}

function hideReadout() {
  cursor.remove();
  tip.remove();
}

function showReadout(event) {
  const plot = event.target.closest("[data-readouts]");
  if (!plot) return hideReadout();
  const [labels, rows] = readoutsOf(plot);
  const box = plot.getBoundingClientRect();
  const at = Math.max(0, Math.min(labels.length - 1, Math.floor((labels.length * (event.clientX - box.left)) / box.width)));
  const lines = rows
    .filter(([, , values]) => values[at])
    .map(([name, style, values]) => element("div", "", element("i", style), name, element("b", "", values[at])));
  tip.replaceChildren(element("strong", "", labels[at]), ...lines);
  cursor.style.left = `${(100 * (at + 0.5)) / labels.length}%`;
  plot.append(cursor);
  document.body.append(tip);
  const left = event.clientX > innerWidth / 2 ? event.clientX - tip.offsetWidth - 16 : event.clientX + 16;
  tip.style.left = `${Math.max(4, Math.min(left, innerWidth - tip.offsetWidth - 4))}px`;
  tip.style.top = `${Math.max(4, Math.min(event.clientY + 12, innerHeight - tip.offsetHeight - 4))}px`;
}

addEventListener("click", ({ target }) => target.closest(".sortable th") && sortBy(target.closest("th")));
addEventListener("input", ({ target }) => filterBy(target));
addEventListener("pointermove", showReadout);
addEventListener("pointerdown", showReadout);
addEventListener("scroll", hideReadout);
addEventListener("hashchange", hideReadout);
