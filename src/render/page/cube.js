// @ts-check
// Sums by object, field and function at once. include/memprof/table/cube.h has their rules.

const [OBJECT, FIELD, FUNCTION, LEVEL] = [0, 1, 2, 3];
// A second cause is named if it has this much of the wait, as in memprof's own tables.
const SECOND_CAUSE_SHARE = 0.25;

/**
 * @typedef {object} Cost
 * @property {number} amount wait, or latency times period
 * @property {number} samples
 * @property {number} events
 * @property {number} mostEvents of one sample
 * @property {number} latencies the samples that have one
 * @property {number} cpu
 * @property {number[]} causes
 */
/**
 * `values` has a place for OBJECT, FIELD and FUNCTION, and then the level, frame or line.
 * @typedef {Cost & { values: number[] }} CubeCell
 */
/** @typedef {(cell: CubeCell) => boolean} CellTest */

/** @param {string | undefined} lists each ends with a semicolon */
function listsOf(lists) {
  return (lists ?? "").split(";").slice(0, -1).map(numbersOf);
}

/**
 * @param {HTMLElement} holder
 * @returns {CubeCell[]}
 */
function cellsOf(holder) {
  return listsOf(holder.dataset.cells).map((numbers) => {
    const values = [0, 0, 0, 0].map((zero, index) => numbers[index] ?? zero);
    const [amount = 0, samples = 0, events = 0, mostEvents = 0, latencies = 0, cpu = 0, ...causes] =
      numbers.slice(values.length);
    return { values, amount, samples, events, mostEvents, latencies, cpu, causes };
  });
}

/** @param {CubeCell} cell */
function itemOf(cell) {
  return cell.values[LEVEL];
}

/**
 * @param {Cost[]} costs
 * @returns {Cost}
 */
function totalOf(costs) {
  /** @type {Cost} */
  const total = { amount: 0, samples: 0, events: 0, mostEvents: 0, latencies: 0, cpu: 0, causes: [] };
  for (const cost of costs) {
    total.amount += cost.amount;
    total.samples += cost.samples;
    total.events += cost.events;
    total.mostEvents = Math.max(total.mostEvents, cost.mostEvents);
    total.latencies += cost.latencies;
    total.cpu += cost.cpu;
    cost.causes.forEach((wait, cause) => (total.causes[cause] = (total.causes[cause] ?? 0) + wait));
  }
  return total;
}

/**
 * @template Key
 * @param {CubeCell[]} cells
 * @param {(cell: CubeCell) => Key} keyOf
 */
function grouped(cells, keyOf) {
  /** @type {Map<Key, CubeCell[]>} */
  const groups = new Map();
  for (const cell of cells) {
    const group = groups.get(keyOf(cell)) ?? [];
    group.push(cell);
    groups.set(keyOf(cell), group);
  }
  return groups;
}

/**
 * @param {Cost} left
 * @param {Cost} right
 */
function costliestFirst(left, right) {
  const by = /** @type {const} */ (["amount", "cpu", "events", "samples"]);
  return by.map((sum) => right[sum] - left[sum]).find((difference) => difference !== 0) ?? 0;
}

class Cube {
  /** @param {HTMLElement} holder */
  constructor(holder) {
    /** By OBJECT, FIELD, FUNCTION and LEVEL. The first name stands for all that are not listed. */
    this.keys = all(holder, "ul").map((list) => ({
      key: list.dataset.key ?? "",
      title: list.dataset.title ?? "",
      names: all(list, "li"),
    }));
    this.events = all(holder, "p").map((event) => ({ name: event.textContent, cells: cellsOf(event) }));
    this.causes = all(holder, "i").map((cause) => cause.textContent);
    this.waitTitle = holder.dataset.waitTitle ?? "";
    this.hasWait = this.waitTitle !== "";
  }

  /**
   * @param {number} key
   * @param {number} value
   */
  isKnown(key, value) {
    return !this.keys[key].names[value].classList.contains("unknown");
  }

  /**
   * Of all the events.
   * @param {CellTest} passes
   */
  total(passes) {
    return totalOf(this.events.flatMap((event) => event.cells.filter(passes)));
  }

  /** @param {Cost} cost */
  causeText({ amount, causes }) {
    const [first, second] = causes
      .map((wait, cause) => ({ wait, text: this.causes[cause] }))
      .sort((left, right) => right.wait - left.wait);
    if (amount === 0) {
      return "";
    }
    return second?.wait / amount >= SECOND_CAUSE_SHARE ? `${first.text}, ${second.text}` : first.text;
  }
}
