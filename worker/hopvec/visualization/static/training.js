// The training section, from the version's report. An imported model's report is empty.

const METRIC_TITLES = { precision: "P@10", links: "Link score" };
const CURVE_AREA = { left: 38, bottom: 60, width: 260, height: 54 }; // within the SVG's viewBox

function renderTraining({ method, nodes, seconds, scores, curve = [] }) {
  getElement("training").hidden = !scores;
  if (!scores) return;
  getElement("method").textContent = `${method}, on ${nodes.toLocaleString("en")} nodes in ${seconds.toFixed(1)} s`;
  renderScores(scores.raw, scores.model);
  if (curve.length > 1) renderLossCurve(curve);
  else getElement("curve").remove();
}

function renderScores(baselineScores, modelScores) {
  const metric = Object.keys(METRIC_TITLES).find((name) => name in baselineScores && name in modelScores);
  if (!metric) return;
  const formatScore = (scores) => `${(100 * scores[metric]).toFixed(1)}%`;
  getElement("scores").textContent =
    `${METRIC_TITLES[metric]} ${formatScore(modelScores)}; properties alone ${formatScore(baselineScores)}`;
}

// `curve` holds a [step, loss] pair for each evaluation step.
function renderLossCurve(curve) {
  const losses = curve.map(([, loss]) => loss);
  const [minLoss, maxLoss] = [Math.min(...losses), Math.max(...losses)];
  const [firstStep, lastStep] = [curve[0][0], curve.at(-1)[0]];
  const points = curve.map(([step, loss]) => [
    CURVE_AREA.left + (CURVE_AREA.width * (step - firstStep)) / (lastStep - firstStep),
    CURVE_AREA.bottom - (CURVE_AREA.height * (loss - minLoss)) / (maxLoss - minLoss || 1),
  ]);
  getElement("curve").querySelector("polyline").setAttribute("points", points.join(" "));
  getElement("max-loss").textContent = maxLoss.toPrecision(3);
  getElement("min-loss").textContent = minLoss.toPrecision(3);
  getElement("last-step").textContent = lastStep.toLocaleString("en");
}
