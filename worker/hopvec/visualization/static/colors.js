// Assign a color to each node by one column, and build the legend.

const PALETTE = [
  "#3b74d9", "#f08c1a", "#27a567", "#e0484e", "#9460d0", "#17b2c6",
  "#e670b8", "#9c6b45", "#b0b51e", "#2c4a8c", "#f2c230", "#1c6e63",
];
const MISSING_COLOR = "#b4bac6";
const GRADIENT_STOPS = [[66, 60, 150], [43, 125, 190], [36, 178, 150], [160, 205, 60], [250, 180, 30]];
const GOLDEN_ANGLE_DEGREES = 137.5;

// Return the gradient's CSS color at `rank`, from 0 to 1.
function interpolateColor(rank) {
  const position = rank * (GRADIENT_STOPS.length - 1);
  const index = Math.min(Math.floor(position), GRADIENT_STOPS.length - 2);
  const channels = GRADIENT_STOPS[index].map((start, channel) =>
    start + (GRADIENT_STOPS[index + 1][channel] - start) * (position - index));
  return `rgb(${channels.map(Math.round)})`;
}

// Return [text, count] pairs by decreasing count, ignoring null.
function countCategories(texts) {
  const counts = new Map();
  for (const text of texts) if (text !== null) counts.set(text, (counts.get(text) ?? 0) + 1);
  return [...counts].sort((a, b) => b[1] - a[1]);
}

// Return each row's color and the legend's elements. A click calls `onSelect(button, matchesRow)`.
function colorByCategory(column, onSelect) {
  const counts = countCategories(column.texts);
  const legendColors = new Map(counts.slice(0, PALETTE.length).map(([text], index) => [text, PALETTE[index]]));
  const legend = [...legendColors].map(([text, color]) => {
    const button = createElement("button", { ariaPressed: "false" }, createSwatch(color), createElement("span", {}, text));
    button.onclick = () => onSelect(button, (row) => column.texts[row] === text);
    return button;
  });
  // More legend colors would be indistinguishable, but pale colors still show group boundaries.
  const paleColors = new Map(counts.slice(legendColors.size)
    .map(([text], index) => [text, `hsl(${index * GOLDEN_ANGLE_DEGREES} 32% 74%)`]));
  if (paleColors.size) {
    legend.push(createElement("span", { className: "muted" }, `${paleColors.size.toLocaleString("en")} more, paler`));
  }
  const colors = column.texts.map((text) => legendColors.get(text) ?? paleColors.get(text) ?? MISSING_COLOR);
  return { colors, legend };
}

// Return each row's color and the legend's elements: the minimum, the median and the maximum.
function colorByRank(column) {
  const rows = [...column.ranks.keys()].filter((row) => column.ranks[row] !== null);
  rows.sort((a, b) => column.ranks[a] - column.ranks[b]);
  const createTick = (quantile) =>
    createElement("span", {}, column.texts[rows[Math.floor(quantile * (rows.length - 1))]]);
  const createGradient = (...ranks) => createElement("i", {
    className: "gradient", style: `background: linear-gradient(90deg, ${ranks.map(interpolateColor)})`,
  });
  return {
    colors: column.ranks.map((rank) => (rank === null ? MISSING_COLOR : interpolateColor(rank))),
    legend: [createTick(0), createGradient(0, 0.25, 0.5), createTick(0.5), createGradient(0.5, 0.75, 1), createTick(1)],
  };
}

// Return how much more often than by chance nearest neighbors share a category in the legend.
function computeHomophily(column, neighbors) {
  if (column.type !== "category") return 0;
  const counts = new Map(countCategories(column.texts).slice(0, PALETTE.length));
  let sum = 0;
  column.texts.forEach((text, row) => {
    if (!counts.has(text) || !neighbors[row].length) return;
    const matchCount = neighbors[row].filter(([neighborRow]) => column.texts[neighborRow] === text).length;
    sum += matchCount / neighbors[row].length - counts.get(text) / neighbors.length;
  });
  return sum / neighbors.length;
}
