// The scatter plot: drawing, panning, zooming and hit testing.

const MARGIN_PIXELS = 14;
const HIT_RADIUS_PIXELS = 12;
const DRAG_THRESHOLD_PIXELS = 4;
const WHEEL_PIXELS_PER_ZOOM_UNIT = 400;
const [MIN_ZOOM, MAX_ZOOM] = [0.5, 500];
const MAX_STRETCH = 1.5; // the ratio between the scales of the two axes
const [MIN_POINT_RADIUS, MAX_POINT_RADIUS] = [1.2, 7];
const [POINT_RADIUS_SCALE, POINT_ZOOM_EXPONENT] = [150, 0.35];
const [DEFAULT_OPACITY, DIMMED_OPACITY] = [0.8, 0.13];
const MAX_NAME_LENGTH = 30;
const NAME_HEIGHT_PIXELS = 14;
const [MISSING_LAYER, DEFAULT_LAYER, HIGHLIGHT_LAYER] = [0, 1, 2]; // from bottom to top

class Plot {
  colors = [];
  highlightedRows = null; // a Set, or null to dim no row
  selectedRow = null;
  neighborRows = []; // of the selected row

  // `coordinates` are [x, y] pairs in the unit square. The callbacks receive a row, or null.
  constructor(canvas, coordinates, names, { onHover, onSelect }) {
    Object.assign(this, { canvas, coordinates, names });
    const computeExtent = (axis) => 2 * coordinates.reduce((maximum, point) => Math.max(maximum, point[axis] - 0.5), 0.01);
    this.extents = [computeExtent(0), computeExtent(1)];
    this.view = { x: 0.5, y: 0.5, zoom: 1 };
    this.addListeners(onHover, onSelect);
    new ResizeObserver(() => this.scheduleDraw()).observe(canvas);
    matchMedia("(prefers-color-scheme: dark)").onchange = () => this.scheduleDraw();
  }

  // Pixels per unit on each axis. t-SNE does not preserve distances, so the plot may be stretched.
  get scales() {
    const fittingScales = [this.canvas.clientWidth, this.canvas.clientHeight]
      .map((size, axis) => Math.max(size - 2 * MARGIN_PIXELS, 1) / this.extents[axis]);
    return fittingScales.map((scale) => Math.min(scale, MAX_STRETCH * Math.min(...fittingScales)) * this.view.zoom);
  }

  // Return each row's [x, y] on the canvas, in CSS pixels.
  computePositions() {
    const [scaleX, scaleY] = this.scales;
    const { clientWidth, clientHeight } = this.canvas;
    return this.coordinates.map(([x, y]) => [
      (x - this.view.x) * scaleX + clientWidth / 2,
      (y - this.view.y) * scaleY + clientHeight / 2,
    ]);
  }

  // Return the row nearest to a pointer event, or null if none is within the hit radius.
  findRowAt({ offsetX, offsetY }) {
    let [nearestRow, minDistance] = [null, HIT_RADIUS_PIXELS];
    this.computePositions().forEach(([x, y], row) => {
      const distance = Math.hypot(x - offsetX, y - offsetY);
      if (distance < minDistance) [nearestRow, minDistance] = [row, distance];
    });
    return nearestRow;
  }

  panBy(deltaX, deltaY) {
    const [scaleX, scaleY] = this.scales;
    this.view.x -= deltaX / scaleX;
    this.view.y -= deltaY / scaleY;
    this.scheduleDraw();
  }

  // The anchor stays fixed. It is given in pixels from the center of the canvas.
  zoomBy(factor, anchorX = 0, anchorY = 0) {
    this.panBy(-anchorX, -anchorY);
    this.view.zoom = Math.min(Math.max(this.view.zoom * factor, MIN_ZOOM), MAX_ZOOM);
    this.panBy(anchorX, anchorY);
  }

  resetView() {
    this.view = { x: 0.5, y: 0.5, zoom: 1 };
    this.scheduleDraw();
  }

  panIntoView(row) {
    const [x, y] = this.computePositions()[row];
    const { clientWidth, clientHeight } = this.canvas;
    if (x < 0 || y < 0 || x > clientWidth || y > clientHeight) {
      this.panBy(clientWidth / 2 - x, clientHeight / 2 - y);
    }
  }

  addListeners(onHover, onSelect) {
    const { canvas } = this;
    let drag = null;
    canvas.onpointerdown = (event) => {
      drag = { x: event.clientX, y: event.clientY, distance: 0 };
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = (event) => {
      onHover(drag ? null : this.findRowAt(event), event);
      if (!drag) return;
      const [deltaX, deltaY] = [event.clientX - drag.x, event.clientY - drag.y];
      drag = { x: event.clientX, y: event.clientY, distance: drag.distance + Math.hypot(deltaX, deltaY) };
      this.panBy(deltaX, deltaY);
    };
    canvas.onpointerup = (event) => {
      if (drag?.distance < DRAG_THRESHOLD_PIXELS) onSelect(this.findRowAt(event));
      drag = null;
    };
    canvas.onpointercancel = () => (drag = null);
    canvas.onpointerleave = (event) => onHover(null, event);
    canvas.onwheel = (event) => {
      event.preventDefault();
      const factor = Math.exp(-event.deltaY / WHEEL_PIXELS_PER_ZOOM_UNIT);
      this.zoomBy(factor, event.offsetX - canvas.clientWidth / 2, event.offsetY - canvas.clientHeight / 2);
    };
  }

  scheduleDraw() {
    this.frameRequestId ??= requestAnimationFrame(() => {
      this.frameRequestId = null;
      this.drawFrame();
    });
  }

  drawFrame() {
    const { canvas } = this;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    const context = canvas.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    const positions = this.computePositions();
    const baseRadius = Math.max(POINT_RADIUS_SCALE / Math.sqrt(positions.length), MIN_POINT_RADIUS);
    const radius = Math.min(baseRadius * this.view.zoom ** POINT_ZOOM_EXPONENT, MAX_POINT_RADIUS);
    for (const layer of [MISSING_LAYER, DEFAULT_LAYER, HIGHLIGHT_LAYER]) {
      const isHighlight = layer === HIGHLIGHT_LAYER;
      context.globalAlpha = isHighlight ? 1 : this.highlightedRows ? DIMMED_OPACITY : DEFAULT_OPACITY;
      positions.forEach((position, row) => {
        if (this.getLayer(row) === layer) this.drawPoint(context, position, radius + isHighlight, row);
      });
    }
    context.globalAlpha = 1;
    if (this.selectedRow !== null) this.drawSelection(context, positions, radius);
  }

  getLayer(row) {
    if (this.highlightedRows?.has(row)) return HIGHLIGHT_LAYER;
    return this.colors[row] === MISSING_COLOR ? MISSING_LAYER : DEFAULT_LAYER;
  }

  drawPoint(context, [x, y], radius, row) {
    context.fillStyle = this.colors[row];
    context.beginPath();
    context.arc(x, y, radius, 0, 2 * Math.PI);
    context.fill();
  }

  drawSelection(context, positions, radius) {
    const style = getComputedStyle(this.canvas);
    const [foreground, background] = ["--foreground", "--background"].map((name) => style.getPropertyValue(name));
    context.strokeStyle = foreground;
    context.beginPath();
    for (const row of this.neighborRows) {
      context.moveTo(...positions[this.selectedRow]);
      context.lineTo(...positions[row]);
    }
    context.lineWidth = 0.6;
    context.stroke();
    context.lineWidth = 1.2;
    for (const row of [...this.neighborRows, this.selectedRow]) {
      this.drawPoint(context, positions[row], radius + (row === this.selectedRow ? 4 : 1.5), row);
      context.stroke();
    }
    Object.assign(context, { font: `600 12px ${style.fontFamily}`, fillStyle: foreground, strokeStyle: background });
    Object.assign(context, { lineWidth: 4, lineJoin: "round", textBaseline: "middle" });
    this.drawNames(context, positions, radius + 8);
  }

  // Names are drawn by decreasing similarity. One that would overlap an earlier name is skipped.
  drawNames(context, positions, offset) {
    const boxes = [];
    for (const row of [this.selectedRow, ...this.neighborRows]) {
      const name = this.names[row].slice(0, MAX_NAME_LENGTH);
      const [[x, y], width] = [positions[row], context.measureText(name).width];
      const left = x + offset + width < this.canvas.clientWidth ? x + offset : x - offset - width;
      const overlapsBox = (box) =>
        left < box.left + box.width && box.left < left + width && Math.abs(box.y - y) < NAME_HEIGHT_PIXELS;
      if (boxes.some(overlapsBox)) continue;
      boxes.push({ left, width, y });
      context.strokeText(name, left, y);
      context.fillText(name, left, y);
    }
  }
}
