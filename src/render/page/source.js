// @ts-check
// A function's source with the cost of each line. What is cold under the filter is folded.

const HOT_LINE_SHARE = 0.01;
const LINES_AROUND_HOT = 2;
// After a line's costliest data, more is named if it has this much of the line's cost.
const NOTABLE_DATA_SHARE = 0.2;

/**
 * @typedef {object} SourceLine
 * @property {string} file empty for the code that has no line
 * @property {number} number
 * @property {string} text
 * @property {string} cause of all of its wait
 * @property {CubeCell[]} cells
 */
/** @typedef {{ line: SourceLine, cells: CubeCell[], cost: Cost }} FilteredLine */

class SourceListing {
  /**
   * @param {HTMLElement} block
   * @param {Cube} cube
   */
  constructor(block, cube) {
    this.block = block;
    this.cube = cube;
    const cells = grouped(cellsOf(block), itemOf);
    let file = "";
    /** @type {SourceLine[]} */
    this.lines = all(block, "li").map((line, index) => ({
      file: (file = line.dataset.file ?? file),
      number: Number(line.getAttribute("value")),
      text: line.textContent ?? "",
      cause: line.dataset.cause ?? "",
      cells: cells.get(index) ?? [],
    }));
    this.name = shownName(all(block, "h3")[0]);
    this.summary = element("span", { className: "vague" });
    this.scroll = element("div", { className: "scroll" });
    this.more = element("button", { type: "button", className: "more" });
    this.folds = true;
    all(block, "ol")[0].replaceWith(this.scroll, this.more);
    addToTitle(block, this.summary);
  }

  /**
   * Where no sample has a wait or a latency, lines are compared by their samples.
   * @param {CellTest} passes
   * @param {Cost} whole of all the samples that pass
   * @returns {Cost} of this function
   */
  draw(passes, whole) {
    const lines = this.lines.map((line) => {
      const cells = line.cells.filter(passes);
      return { line, cells, cost: totalOf(cells) };
    });
    const total = totalOf(lines.map(({ cost }) => cost));
    const measure = whole.amount !== 0 ? "amount" : "samples";
    this.block.hidden = total[measure] === 0;
    this.summary.textContent = this.costText(total, whole);

    const columns = this.columns(whole);
    const table = emptyTable(`Source of ${this.name}`, [
      ...columns,
      { key: "line", title: "Line" },
      { key: "text", title: "Source", isText: true },
    ]);
    /** @param {FilteredLine} each */
    const isHot = ({ cost }) => cost[measure] !== 0 && cost[measure] >= HOT_LINE_SHARE * total[measure];
    for (const file of new Set(lines.map(({ line }) => line.file))) {
      const its = lines.filter(({ line }) => line.file === file);
      if (its.some(({ cost }) => cost[measure] !== 0) || !this.folds) {
        this.addFile(table.createTBody(), its, columns, isHot, measure);
      }
    }
    this.scroll.replaceChildren(table);
    this.more.textContent = this.folds ? "Show all sampled lines" : "Fold the cold lines";
    this.more.hidden = this.folds && table.querySelectorAll(".line").length === lines.length;
    this.more.onclick = () => {
      this.folds = !this.folds;
      this.draw(passes, whole);
      this.more.scrollIntoView({ block: "nearest" });
    };
    return total;
  }

  /**
   * @param {Cost} cost
   * @param {Cost} whole
   */
  costText(cost, whole) {
    if (cost.amount === 0) {
      return counted(cost.samples, "sample");
    }
    const share = percent(cost.amount / whole.amount);
    return `${share} of the ${this.cube.hasWait ? "wait" : "latency"}`;
  }

  /**
   * @param {Cost} whole
   * @returns {CostColumn[]}
   */
  columns(whole) {
    const keys = whole.amount !== 0 ? ["wait_ns", "wait_share", "latency_share"] : ["samples"];
    return costColumns(this.cube, [whole]).filter(({ key }) => keys.includes(key));
  }

  /**
   * @param {HTMLTableSectionElement} body
   * @param {FilteredLine[]} lines
   * @param {CostColumn[]} columns
   * @param {(line: FilteredLine) => boolean} isHot
   * @param {"amount" | "samples"} measure
   */
  addFile(body, lines, columns, isHot, measure) {
    /** @type {(className: string, cost: Cost | null, number: string, text: string) => HTMLElement} */
    const addRow = (className, cost, number, textContent) => {
      const code = element("td", { className: "code" });
      // A line that wraps goes on under its own indentation.
      code.style.setProperty("--indent", String(Math.max(textContent.search(/\S/), 0)));
      code.append(element("div", { className: "text", textContent }));
      Object.assign(body.insertRow(), { className }).append(
        ...columns.map((column) => (cost?.[measure] ? column.cell(cost) : element("td"))),
        element("td", { className: "n vague", textContent: number }),
        code,
      );
      return code;
    };
    const around = lines.some(({ line }) => line.text !== "") ? LINES_AROUND_HOT : 0;
    const hot = lines.filter(isHot).map(({ line }) => line.number);
    /** @type {Cost[]} */
    let cold = [];
    /** @param {boolean} isGap between two lines that are shown */
    const addCold = (isGap) => {
      const cost = totalOf(cold);
      if (isGap || cost[measure] !== 0) {
        addRow("fold", cost, "\u22ee", cost[measure] !== 0 ? "colder lines" : "");
      }
      cold = [];
    };

    addRow("file", null, "", lines[0].line.file || "Code with no source line");
    let last = 0;
    for (const each of lines) {
      const { line, cost } = each;
      if (this.folds && !hot.some((number) => Math.abs(number - line.number) <= around)) {
        cold.push(cost);
        continue;
      }
      addCold(last !== 0 && line.number !== last + 1);
      const code = addRow(isHot(each) ? "line hot" : "line", cost, String(line.number || ""), line.text);
      if (isHot(each) || (!this.folds && cost[measure] !== 0)) {
        code.append(...this.dataPhrases(each, measure));
      }
      last = line.number;
    }
    addCold(false);
  }

  /**
   * "RAM: Particle::x in Particle[1024] allocated at world.cpp:23".
   * @param {FilteredLine} filtered
   * @param {"amount" | "samples"} measure
   */
  dataPhrases({ line, cells, cost }, measure) {
    const { cube } = this;
    const data = [...grouped(cells, ({ values }) => `${values[OBJECT]} ${values[FIELD]}`).values()]
      .map((its) => ({ values: its[0].values, share: totalOf(its)[measure] / cost[measure] }))
      .sort((left, right) => right.share - left.share)
      .filter(({ share }, rank) => rank === 0 || share >= NOTABLE_DATA_SHARE);
    const phrase = element("div", { className: "data" });
    // The cause is known only for the whole of a line's wait.
    if (line.cause !== "" && cost.amount === totalOf(line.cells).amount) {
      phrase.append(element("b", { textContent: line.cause }));
    }
    for (const { values, share } of data) {
      const part = element("span");
      for (const key of [FIELD, OBJECT].filter((key) => cube.isKnown(key, values[key]))) {
        const name = cube.keys[key].names[values[key]];
        // What has no name is "in [heap]" already.
        const link = shownName(name).startsWith("in ") ? " " : " in ";
        part.append(part.hasChildNodes() ? link : "", ...copyOfName(name));
      }
      if (part.hasChildNodes()) {
        part.append(share < 1 ? ` (${percent(share, 0)})` : "");
        phrase.append(" ", part);
      }
    }
    return phrase.hasChildNodes() ? [phrase] : [];
  }
}

/**
 * @param {Cube} cube
 * @param {Filter} filter
 */
function addSource(cube, filter) {
  const listings = all(document, ".source").map((block) => new SourceListing(block, cube));
  const blocks = listings[0]?.block.parentElement;
  const textContent =
    "What passes this filter costs nothing in the hot functions. For others, use 'memprof annotate'.";
  const none = element("p", { className: "vague", textContent });
  blocks?.before(none);
  filter.followers.push((passes) => {
    const whole = cube.total(passes);
    const ranked = listings
      .map((listing) => ({ block: listing.block, cost: listing.draw(passes, whole) }))
      .sort((left, right) => costliestFirst(left.cost, right.cost));
    blocks?.append(...ranked.map(({ block }) => block));
    none.hidden = ranked.some(({ block }) => !block.hidden);
  });
}
