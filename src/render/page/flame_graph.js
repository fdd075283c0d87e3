// @ts-check
// A flame graph with its root on top. Under each function's box are its callees and its own data.

const FLAME_ROW_REM = 1.35;
// Of the graph's width. A narrower box is drawn once a zoom has made it wide enough.
const NARROWEST_BOX = 0.002;
const MOST_FLAME_ROWS = 200;

/**
 * @typedef {object} Flame
 * @property {HTMLElement} name
 * @property {"code" | "data" | "remainder"} kind
 * @property {number} weight its own and that of all under it
 * @property {Flame | undefined} parent
 * @property {Map<HTMLElement, Flame>} children by name
 */

/**
 * @param {Flame | undefined} parent
 * @param {HTMLElement} name
 * @param {Flame["kind"]} kind
 * @returns {Flame}
 */
function flameUnder(parent, name, kind) {
  const flame = parent?.children.get(name) ?? { name, kind, weight: 0, parent, children: new Map() };
  parent?.children.set(name, flame);
  return flame;
}

/** @param {Flame | undefined} flame */
function widestChildren(flame) {
  const children = [...(flame?.children.values() ?? [])].filter((child) => child.weight !== 0);
  return children.sort((left, right) => right.weight - left.weight);
}

/**
 * A name always has the same shade, so that it can be followed through a zoom.
 * @param {string} name
 */
function shadeOf(name) {
  return [...name].reduce((hash, letter) => (hash * 31 + letter.charCodeAt(0)) % 101, 0) / 100;
}

class FlameGraph {
  /**
   * @param {HTMLElement} holder
   * @param {Cube} cube
   * @param {Filter} filter
   */
  constructor(holder, cube, filter) {
    this.cube = cube;
    this.measure = holder.dataset.measure;
    this.names = all(holder, "li");
    this.frames = listsOf(holder.dataset.frames);
    this.cells = cellsOf(holder);
    this.boxes = element("div", { className: "boxes", role: "group", ariaLabel: "Flame graph" });
    /** @type {Map<Flame, HTMLElement>} */
    this.drawn = new Map();
    this.readout = new Readout("Click a box to zoom in, and one above it to zoom out. " +
      "With the keyboard, tab to the graph, and use the arrow keys and Enter.");
    this.total = 0;
    const scroll = element("div", { className: "rows" });
    scroll.append(this.boxes);
    holder.replaceChildren(scroll, this.readout.line);
    this.boxes.addEventListener("pointerleave", () => this.readout.show(null));
    filter.followers.push((passes) => {
      const root = this.grow(passes);
      this.total = root.weight;
      this.draw(root);
    });
  }

  /** @param {CellTest} passes */
  grow(passes) {
    /** @type {Flame[]} */
    const flames = [];
    for (const [caller, name, isRemainder] of this.frames) {
      flames.push(flameUnder(flames[caller], this.names[name], isRemainder ? "remainder" : "code"));
    }
    for (const cell of this.cells.filter(passes)) {
      const code = flames[itemOf(cell)];
      let flame = code;
      // A field with no address stands under a box that says so, since it is not all of the field.
      const known = [OBJECT, FIELD].findLastIndex((key) => this.cube.isKnown(key, cell.values[key]));
      for (const key of [OBJECT, FIELD].slice(0, code.kind === "code" ? known + 1 : 0)) {
        flame = flameUnder(flame, this.cube.keys[key].names[cell.values[key]], "data");
        flame.weight += cell.amount;
      }
      code.weight += cell.amount;
    }
    // A frame comes after its caller.
    for (const flame of [...flames].reverse()) {
      if (flame.parent) {
        flame.parent.weight += flame.weight;
      }
    }
    return flames[0];
  }

  /** @param {Flame} zoomed it takes the whole width, under its callers */
  draw(zoomed) {
    this.boxes.replaceChildren();
    this.drawn.clear();
    this.readout.show(null);
    if (zoomed.weight === 0) {
      const textContent = `No ${this.measure} under this filter.`;
      this.boxes.append(element("p", { className: "vague", textContent }));
      this.boxes.style.height = "";
      return;
    }
    const callers = [];
    for (let flame = zoomed.parent; flame; flame = flame.parent) {
      callers.unshift(flame);
    }
    callers.forEach((flame, row) => this.addBox(flame, row, 0, 1).classList.add("caller"));
    let row = callers.length;
    // A very deep stack goes on after a zoom on its last box.
    const end = row + MOST_FLAME_ROWS;
    for (let level = [{ flame: zoomed, left: 0 }]; level.length !== 0 && row < end; ++row) {
      level = level.flatMap(({ flame, left }) => {
        this.addBox(flame, row, left, flame.weight / zoomed.weight);
        const wide = widestChildren(flame).filter((child) => child.weight >= NARROWEST_BOX * zoomed.weight);
        return wide.map((child) => {
          const placed = { flame: child, left };
          left += child.weight / zoomed.weight;
          return placed;
        });
      });
    }
    this.boxes.style.height = `${row * FLAME_ROW_REM}rem`;
    this.drawn.get(zoomed)?.setAttribute("tabindex", "0");
  }

  /**
   * @param {Flame} flame
   * @param {number} row
   * @param {number} left
   * @param {number} width
   */
  addBox(flame, row, left, width) {
    const textContent = shownName(flame.name);
    const box = element("button", { type: "button", className: flame.kind, tabIndex: -1, textContent });
    Object.assign(box.style, {
      top: `${row * FLAME_ROW_REM}rem`,
      left: `${100 * left}%`,
      width: `${100 * width}%`,
    });
    box.style.setProperty("--shade", String(shadeOf(textContent)));
    box.dataset.n = String(flame.weight);
    for (const type of ["pointerenter", "focus"]) {
      box.addEventListener(type, () => this.readout.show(this.figures(flame)));
    }
    box.addEventListener("click", () => {
      this.draw(flame);
      this.drawn.get(flame)?.focus();
    });
    box.addEventListener("keydown", (event) => this.move(flame, event));
    this.boxes.append(box);
    this.drawn.set(flame, box);
    return box;
  }

  /** @param {Flame} flame */
  figures(flame) {
    const share = `${percent(flame.weight / this.total)} of the ${this.measure}`;
    const bound = this.cube.waitTitle === "Wait" ? "" : `${this.cube.waitTitle} `;
    const cost = this.cube.hasWait ? `${bound}${duration(flame.weight)}, ${share}` : share;
    return `${cost}: ${wholeName(flame.name)}`;
  }

  /**
   * Only one box is a stop for the Tab key.
   * @param {Flame} flame
   * @param {KeyboardEvent} event
   */
  move(flame, event) {
    /** @param {Flame | undefined} parent */
    const drawnUnder = (parent) => widestChildren(parent).filter((child) => this.drawn.has(child));
    const siblings = drawnUnder(flame.parent);
    /** @type {Record<string, Flame | undefined>} */
    const neighbours = {
      ArrowUp: flame.parent,
      ArrowDown: drawnUnder(flame)[0],
      ArrowLeft: siblings[siblings.indexOf(flame) - 1],
      ArrowRight: siblings[siblings.indexOf(flame) + 1],
    };
    if (event.key in neighbours && !event.altKey && !event.metaKey) {
      event.preventDefault();
      const box = this.drawn.get(neighbours[event.key] ?? flame);
      all(this.boxes, "[tabindex='0']").forEach((stop) => (stop.tabIndex = -1));
      box?.setAttribute("tabindex", "0");
      box?.focus();
    }
  }
}
