// @ts-check
// What the pictures have in common: colours, canvases, axes, and a cursor with its readout.

/**
 * @typedef {object} Sums
 * @property {number[]} samples
 * @property {number[]} weights wait or latency; empty if there is none
 */
/** @typedef {keyof Sums} Measure */
/** @typedef {{ pen: CanvasRenderingContext2D, width: number, height: number }} Surface */

/**
 * @param {HTMLElement} holder
 * @returns {Sums}
 */
function sumsOf(holder) {
  return { samples: numbersOf(holder.dataset.samples), weights: numbersOf(holder.dataset.weights) };
}

/** @param {string} name of a variable of the style sheet */
function themeValue(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(name).trim();
}

/**
 * A colour of the heat scale.
 * @param {string[]} stops as "#rrggbb"
 * @param {number} heat from 0 to 1
 */
function heatColour(stops, heat) {
  const place = heat * (stops.length - 1);
  const below = Math.min(Math.floor(place), stops.length - 2);
  const channels = [1, 3, 5].map((at) => {
    const [from, to] = stops.slice(below).map((stop) => parseInt(stop.slice(at, at + 2), 16));
    return Math.round(from + (to - from) * (place - below));
  });
  return `rgb(${channels.join(" ")})`;
}

/**
 * Clears a canvas, and makes it as sharp as the screen. The pen works in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 * @returns {Surface}
 */
function surfaceOf(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "11px system-ui, sans-serif";
  return { pen, width, height };
}

/**
 * The nearest edge between the screen's pixels, so that cells which touch show no seam.
 * @param {number} position
 */
function snapped(position) {
  return Math.round(position * devicePixelRatio) / devicePixelRatio;
}

/**
 * Calls `draw` now, and whenever the size of `holder` or the colour scheme changes.
 * @param {HTMLElement} holder
 * @param {() => void} draw
 */
function keepDrawn(holder, draw) {
  draw();
  new ResizeObserver(draw).observe(holder);
  matchMedia("screen and (prefers-color-scheme: dark)").addEventListener("change", draw);
}

/**
 * The least of 1, 2 or 5 times a power of ten that cuts `span` into at most `steps`.
 * @param {number} span
 * @param {number} steps
 */
function roundStep(span, steps) {
  const least = Math.max(span / steps, 1);
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
}

/**
 * Buttons that choose what a picture's size or colour stands for.
 * @param {string} weight what the weights are
 * @param {string} noun what is counted: "sample" or "event"
 * @param {Measure} first
 * @param {(measure: Measure) => void} onChoice
 */
function measureSwitch(weight, noun, first, onChoice) {
  const group = element("div", { className: "switch", role: "group", ariaLabel: "Weigh by" });
  /** @type {[Measure, string][]} */
  const choices = [["weights", weight], ["samples", noun === "event" ? "Events" : "Samples"]];
  for (const [measure, textContent] of choices) {
    const ariaPressed = String(measure === first);
    const button = element("button", { type: "button", textContent, ariaPressed });
    button.addEventListener("click", () => {
      all(group, "button").forEach((other) => (other.ariaPressed = String(other === button)));
      onChoice(measure);
    });
    group.append(button);
  }
  return group;
}

/** The line under a picture that gives the figures of the cell under the cursor. */
class Readout {
  constructor(hint = "For figures, point at the picture, or tab to it and use the arrow keys.") {
    this.hint = hint;
    this.line = element("p", { role: "status" });
    this.show(null);
  }

  /** @param {string | null} figures */
  show(figures) {
    this.line.className = figures ? "readout" : "readout hint";
    this.line.textContent = figures ?? this.hint;
  }
}

/** @typedef {{ column: number, row: number }} GridCell */

/**
 * Lets the pointer and the keyboard move a cursor over a canvas.
 * @param {HTMLCanvasElement} canvas
 * @param {object} grid
 * @param {string} grid.label
 * @param {number} grid.columns
 * @param {number} grid.rows
 * @param {GridCell} grid.start where the keyboard's cursor first is
 * @param {(x: number, y: number) => GridCell} grid.cellAt from CSS pixels; may be outside
 * @param {(cell: GridCell | null) => void} onMove
 */
function addCursor(canvas, { label, columns, rows, start, cellAt }, onMove) {
  Object.assign(canvas, { tabIndex: 0, role: "application", ariaLabel: label });
  let cursor = start;
  /** @param {GridCell} cell */
  const moveTo = ({ column, row }) => {
    cursor = {
      column: Math.max(0, Math.min(columns - 1, Math.floor(column))),
      row: Math.max(0, Math.min(rows - 1, Math.floor(row))),
    };
    onMove(cursor);
  };
  /** @type {Record<string, [number, number] | undefined>} */
  const steps = {
    ArrowLeft: [-1, 0],
    ArrowRight: [1, 0],
    Home: [-columns, 0],
    End: [columns, 0],
    ...(rows > 1 && { ArrowUp: [0, -1], ArrowDown: [0, 1] }),
  };
  canvas.addEventListener("keydown", (event) => {
    const step = steps[event.key];
    if (step && !event.altKey && !event.metaKey) {
      event.preventDefault();
      moveTo({ column: cursor.column + step[0], row: cursor.row + step[1] });
    }
  });
  for (const type of /** @type {const} */ (["pointermove", "pointerdown"])) {
    canvas.addEventListener(type, (event) => moveTo(cellAt(event.offsetX, event.offsetY)));
  }
  canvas.addEventListener("focus", () => moveTo(cursor));
  canvas.addEventListener("blur", () => onMove(null));
  canvas.addEventListener("pointerleave", () => onMove(null));
}
