// @ts-check
// The section that stands for the report's tables under a filter: what `report --where` would give
// for each of the cube's keys.

const FEWEST_TRUSTED_SAMPLES = 30;

/**
 * By the rule of memprof's own tables of latency.
 * @param {Cost} row
 */
function isThin({ samples, latencies, events, mostEvents }) {
  return (latencies || samples) < FEWEST_TRUSTED_SAMPLES || mostEvents > events / 5;
}

/**
 * @typedef {object} CostColumn
 * @property {string} key as in JSON
 * @property {string} title
 * @property {boolean} [isText]
 * @property {(cost: Cost) => HTMLElement} cell
 */

/**
 * @param {Cube} cube
 * @param {Cost[]} rows together they are all the samples that pass the filter
 * @returns {CostColumn[]}
 */
function costColumns(cube, rows) {
  const total = totalOf(rows);
  /** @type {CostColumn} */
  const samples = { key: "samples", title: "Samples", cell: (row) => numberCell(row.samples, withCommas) };
  if (cube.hasWait) {
    /** @param {Cost} row */
    const cause = (row) => element("td", { className: "word", textContent: cube.causeText(row) });
    return [
      { key: "wait_ns", title: cube.waitTitle, cell: (row) => numberCell(row.amount, duration) },
      { key: "wait_share", title: "Of CPU", cell: (row) => shareCell(row.amount, total.cpu, 0) },
      // The last cause is the unknown one.
      ...(sumOf(total.causes.slice(0, cube.causes.length - 1)) === 0
        ? []
        : [{ key: "cause", title: "Cause", isText: true, cell: cause }]),
      { key: "cpu_ns", title: "CPU time", cell: (row) => numberCell(row.cpu, duration) },
      samples,
    ];
  }
  const periodVaries = rows.some((row) => row.samples * total.events !== row.events * total.samples);
  /** @type {CostColumn[]} */
  const columns = [
    { key: "latency_share", title: "Latency%", cell: (row) => shareCell(row.amount, total.amount, 1) },
    periodVaries
      ? { key: "event_share", title: "Events%", cell: (row) => shareCell(row.events, total.events, 1) }
      : { key: "sample_share", title: "Samples%", cell: (row) => shareCell(row.samples, total.samples, 1) },
    samples,
  ];
  return columns.slice(total.amount === 0 ? 1 : 0);
}

/**
 * @param {Cube} cube
 * @param {string} subject "Wait", or the event
 * @param {CubeCell[]} cells
 * @param {number} key
 */
function breakdownBlock(cube, subject, cells, key) {
  const { names, ...nameColumn } = cube.keys[key];
  const title = `${subject} by ${nameColumn.title.toLowerCase()}`;
  const rows = [...grouped(cells, (cell) => cell.values[key])]
    .map(([value, its]) => ({ value, cost: totalOf(its) }))
    .sort((left, right) => costliestFirst(left.cost, right.cost) || left.value - right.value);
  const columns = costColumns(cube, rows.map(({ cost }) => cost));
  const table = emptyTable(title, [{ ...nameColumn, isText: true }, ...columns]);
  for (const { value, cost } of rows) {
    const name = element("td", { className: `name ${names[value].className}` });
    name.append(...copyOfName(names[value]));
    const body = table.createTBody();
    body.classList.toggle("thin", !cube.hasWait && isThin(cost));
    body.insertRow().append(name, ...columns.map((column) => column.cell(cost)));
  }
  const block = element("div", { className: "block half ranking" });
  const scroll = element("div", { className: "scroll" });
  scroll.append(table);
  block.append(element("h3", { textContent: title }), scroll);
  enhanceTable(table);
  return block;
}

/**
 * "11.9 s of wait in 12.3 s of CPU time: 72.0% of the wait before the filter."
 * @param {Cube} cube
 * @param {Cost} part
 * @param {Cost} whole
 */
function filteredSentence(cube, part, whole) {
  /** @type {(sum: "amount" | "events", noun: string) => string} */
  const share = (sum, noun) =>
    whole[sum] === 0 ? "." : `: ${percent(part[sum] / whole[sum])} of the ${noun} before the filter.`;
  if (cube.hasWait) {
    const bound = cube.waitTitle === "Wait" ? "" : `${cube.waitTitle} `;
    const wait = part.amount === 0 ? "No" : `${bound}${duration(part.amount)} of`;
    const time = part.cpu === 0 ? "and no" : `in ${duration(part.cpu)} of`;
    return `${wait} wait ${time} CPU time${share("amount", "wait")}`;
  }
  const count = counted(part.samples, "sample");
  return count + (whole.amount !== 0 ? share("amount", "latency") : share("events", "events"));
}

/**
 * @param {Cube} cube
 * @param {Filter} filter
 */
function addBreakdown(cube, filter) {
  const section = element("section", { id: "filtered", className: "follows filtered" });
  all(document, "header")[0].after(section);
  all(document, "nav .home")[0].after(element("a", { href: "#filtered", textContent: "Tables" }));
  const note =
    "Shares are of what passes the filter, as in 'memprof report --where', which also has " +
    (cube.hasWait
      ? "error bounds and callers. "
      : "percentiles and callers. A row with * rests on too few samples to trust. ") +
    "Advice, layouts, contended lines and the other pictures come back when the filter is removed.";

  filter.followers.push((passes, isOn) => {
    section.replaceChildren();
    if (!isOn) {
      return;
    }
    for (const event of cube.events) {
      const cells = event.cells.filter(passes);
      const sentence = filteredSentence(cube, totalOf(cells), totalOf(event.cells));
      const blocks = element("div", { className: "blocks" });
      for (const key of [OBJECT, FIELD, FUNCTION, LEVEL]) {
        const values = [...new Set(cells.map((cell) => cell.values[key]))];
        const onlyRepeatsFilter = filter.chosen.has(key) && values.length === 1;
        if (!onlyRepeatsFilter && values.some((value) => cube.isKnown(key, value))) {
          blocks.append(breakdownBlock(cube, event.name || "Wait", cells, key));
        }
      }
      section.append(
        element("h2", { textContent: `${event.name || "Wait"} under the filter` }),
        element("p", { className: "verdict", role: "status", textContent: sentence }),
        blocks,
      );
    }
    section.append(element("p", { className: "notes", textContent: note }));
  });
}
