// A strip chart on a canvas. Time runs from −window at the left to 0, which is the frame shown.

const FONT = "11px Inter, system-ui, sans-serif";
const MARGIN = { left: 62, right: 12, top: 8, bottom: 8 }; // px
const TIME_LABELS = 14; // px more at the bottom, if it has them
const DIVISIONS = 5; // of the time axis

const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);
const label = (value, unit) => `${Number(value.toPrecision(3))}${unit}`.replace("-", "−");

export class Strip {
  constructor(canvas) {
    this.canvas = canvas;
    this.pen = canvas.getContext("2d");
    new ResizeObserver(() => this.draw()).observe(canvas);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.draw());
  }

  /** `plot` is `{window, low, high, unit, labelsTime, times, lines: [{name, dash, values}]}`. */
  show(plot) {
    this.plot = plot;
    this.draw();
  }

  draw() {
    if (!this.plot) return;
    const { canvas, pen, plot } = this;
    const { clientWidth: width, clientHeight: height } = canvas;
    // One pixel of the canvas for each of the screen's. Setting its size also clears it.
    canvas.width = Math.round(width * devicePixelRatio);
    canvas.height = Math.round(height * devicePixelRatio);
    pen.scale(devicePixelRatio, devicePixelRatio);
    const [left, right, top] = [MARGIN.left, width - MARGIN.right, MARGIN.top];
    const bottom = height - MARGIN.bottom - (plot.labelsTime ? TIME_LABELS : 0);
    const x = (time) => right + (time / plot.window) * (right - left);
    const y = (value) => bottom - ((value - plot.low) / (plot.high - plot.low)) * (bottom - top);
    this.drawAxes(x, y);
    pen.beginPath();
    pen.rect(left, top - 1, right - left + 1, bottom - top + 2);
    pen.clip();
    for (const line of plot.lines) this.drawLine(line, x, y);
  }

  drawAxes(x, y) {
    const { window, low, high, unit, labelsTime } = this.plot;
    const pen = Object.assign(this.pen, { font: FONT, textBaseline: "middle" });
    const [grid, ink] = [colour("line"), colour("quiet")];
    const sharp = (place) => Math.round(place * devicePixelRatio) / devicePixelRatio;
    const rule = (...box) => Object.assign(pen, { fillStyle: grid }).fillRect(...box.map(sharp));
    const write = (textAlign, ...text) =>
      Object.assign(pen, { fillStyle: ink, textAlign }).fillText(...text);
    for (const value of [low, (low + high) / 2, high]) {
      rule(x(-window), y(value) - 0.5, x(0) - x(-window), 1);
      write("right", label(value, value ? unit : ""), x(-window) - 6, y(value));
    }
    for (let n = 0; n <= DIVISIONS; n++) {
      const time = (-n * window) / DIVISIONS;
      rule(x(time) - 0.5, y(high), 1, y(low) - y(high));
      if (labelsTime) write("center", label(time, " s"), x(time), y(low) + 14);
    }
  }

  /** A value of null breaks the line. */
  drawLine({ name, dash, values }, x, y) {
    const { pen, plot } = this;
    Object.assign(pen, { strokeStyle: colour(name), lineWidth: 1.5, lineJoin: "round" });
    pen.setLineDash(dash ?? []);
    pen.beginPath();
    values.forEach((value, n) => {
      if (value === null) return;
      if (values[n - 1] === null) pen.moveTo(x(plot.times[n]), y(value));
      else pen.lineTo(x(plot.times[n]), y(value));
    });
    pen.stroke();
  }
}
