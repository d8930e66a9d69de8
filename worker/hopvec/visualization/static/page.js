// The entry point: connects the plot to the search box, the legend and the side panel.

const MAX_LISTED_MATCHES = 8;
const TOOLTIP_OFFSET_PIXELS = 14;
const BUTTON_ZOOM_FACTOR = 1.6;
const MIN_DEFAULT_HOMOPHILY = 0.01; // below it, the initial colors are by label or cluster

const data = JSON.parse(getElement("data").textContent);
const rows = [...data.keys.keys()];
const normalizeText = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase();
const normalizedKeys = data.keys.map(normalizeText);
const searchTexts = rows.map((row) =>
  normalizeText([data.keys[row], ...data.columns.map((column) => column.texts[row])].join("\n")));
const isNameColumn = (column) => /name|title/i.test(column.name);
const captionColumns = data.columns.filter((column) => column.type === "text")
  .sort((a, b) => isNameColumn(b) - isNameColumn(a));
const getCaption = (row) => captionColumns.find((column) => column.texts[row])?.texts[row] ?? "";

const plot = new Plot(getElement("plot"), data.coordinates, data.keys, { onHover: updateTooltip, onSelect: selectRow });
let matchingRows = [];

function updateTooltip(row, { clientX, clientY }) {
  const tooltip = getElement("tooltip");
  tooltip.hidden = row === null;
  getElement("plot").style.cursor = row === null ? "" : "pointer";
  if (row === null) return;
  tooltip.replaceChildren(createElement("b", {}, data.keys[row]), " ", getCaption(row));
  tooltip.style.left = `${clientX + TOOLTIP_OFFSET_PIXELS}px`;
  tooltip.style.top = `${clientY + TOOLTIP_OFFSET_PIXELS}px`;
}

function createRowButton(row, score = "") {
  return createElement(
    "button",
    { className: "row", onclick: () => selectRow(row) },
    createSwatch(plot.colors[row]),
    createElement("b", {}, data.keys[row]),
    createElement("span", { className: "muted" }, getCaption(row)),
    createElement("span", { className: "score" }, score),
  );
}

// Select a node, or clear the selection if `row` is null.
function selectRow(row) {
  getElement("search").value = "";
  plot.selectedRow = row;
  if (row !== null) {
    plot.neighborRows = data.neighbors[row].map(([neighborRow]) => neighborRow);
    plot.panIntoView(row);
  }
  getElement("panel").scrollTop = 0;
  runSearch();
}

function renderPanel() {
  const row = plot.selectedRow;
  const hasQuery = getElement("search").value.trim() !== "";
  getElement("results").hidden = !hasQuery;
  getElement("instructions").hidden = hasQuery || row !== null;
  getElement("node").hidden = row === null;
  getElement("matches").replaceChildren(
    ...matchingRows.slice(0, MAX_LISTED_MATCHES).map((matchingRow) => createRowButton(matchingRow)));
  if (row === null) return;
  getElement("label").textContent = data.labels[row];
  getElement("key").textContent = data.keys[row];
  getElement("properties").replaceChildren(...data.columns
    .filter((column) => column.texts[row] !== null)
    .flatMap((column) => [createElement("dt", {}, column.name), createElement("dd", {}, column.texts[row])]));
  getElement("neighbors").replaceChildren(
    ...data.neighbors[row].map(([neighborRow, score]) => createRowButton(neighborRow, score.toFixed(3))));
}

// Highlight the rows, or clear the highlight if they are null. Only `legendButton` stays pressed.
function highlightRows(highlightedRows, legendButton = null) {
  for (const button of getElement("legend").querySelectorAll("button")) button.ariaPressed = button === legendButton;
  plot.highlightedRows = highlightedRows && new Set(highlightedRows);
  plot.scheduleDraw();
}

function runSearch() {
  const query = normalizeText(getElement("search").value.trim());
  const words = query.split(/\s+/);
  const scoreKey = (key) => (key === query) + key.startsWith(query) + key.includes(query);
  matchingRows = rows.filter((row) => query && words.every((word) => searchTexts[row].includes(word)));
  matchingRows.sort((a, b) => scoreKey(normalizedKeys[b]) - scoreKey(normalizedKeys[a]));
  const count = matchingRows.length;
  const scope = rows.length < data.total ? " in this sample" : "";
  getElement("match-count").textContent = `${count.toLocaleString("en")} ${count === 1 ? "match" : "matches"}${scope}`;
  highlightRows(query ? matchingRows : null);
  renderPanel();
}

function applyColors(column) {
  const toggleCategory = (button, matchesRow) =>
    (button.ariaPressed === "true" ? highlightRows(null) : highlightRows(rows.filter(matchesRow), button));
  const { colors, legend } = column.type === "ordered" ? colorByRank(column) : colorByCategory(column, toggleCategory);
  plot.colors = colors;
  getElement("legend").replaceChildren(...legend);
  runSearch();
}

// The initial column is the property with the highest homophily, else the label, else the cluster.
function initializeColorMenu() {
  const labelColumn = { name: "(label)", type: "category", texts: data.labels };
  const clusterColumn = { name: "(cluster)", type: "category", texts: data.clusters.map((cluster) => `Cluster ${cluster}`) };
  const builtInColumns = new Set(data.labels).size > 1 ? [labelColumn, clusterColumn] : [clusterColumn, labelColumn];
  const columns = [...builtInColumns, ...data.columns.filter((column) => column.type !== "text")];
  const scores = columns.map((column) =>
    (builtInColumns.includes(column) ? MIN_DEFAULT_HOMOPHILY : computeHomophily(column, data.neighbors)));
  const menu = getElement("color-menu");
  menu.append(...columns.map((column) => createElement("option", {}, column.name)));
  menu.selectedIndex = scores.indexOf(Math.max(...scores));
  menu.onchange = () => applyColors(columns[menu.selectedIndex]);
  menu.onchange();
}

getElement("search").oninput = runSearch;
getElement("search").onkeydown = ({ key }) => {
  if (key === "Enter" && matchingRows.length) selectRow(matchingRows[0]);
};
document.onkeydown = ({ key }) => {
  if (key === "Escape") selectRow(null);
};
getElement("zoom-in").onclick = () => plot.zoomBy(BUTTON_ZOOM_FACTOR);
getElement("zoom-out").onclick = () => plot.zoomBy(1 / BUTTON_ZOOM_FACTOR);
getElement("reset-view").onclick = () => plot.resetView();
initializeColorMenu();
renderTraining(data.report);
