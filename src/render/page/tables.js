// @ts-check
// Sorting, searching and folding of tables. Each row is a <tbody>, which holds its callers too.

const FOLDED_ROWS = 12;

/**
 * @typedef {object} SortValue
 * @property {number} number NaN if the cell holds none
 * @property {string} text
 */

/**
 * @param {HTMLTableCellElement} cell
 * @returns {SortValue}
 */
function sortValue(cell) {
  const digits = cell.dataset.share ?? cell.dataset.n;
  // Digits that a double cannot hold, as of a kernel address, are left to the text.
  return { number: Number(digits), text: digits ?? cell.textContent ?? "" };
}

/**
 * A cell with no number comes last in either direction. Ties keep their order.
 * @param {HTMLTableSectionElement[]} rows
 * @param {number} column
 * @param {1 | -1} direction
 */
function sortedRows(rows, column, direction) {
  const collator = new Intl.Collator("en", { numeric: true });
  /** @type {(left: SortValue, right: SortValue) => number} */
  const compare = (left, right) =>
    Number(isNaN(left.number)) - Number(isNaN(right.number)) ||
    direction * (left.number - right.number || collator.compare(left.text, right.text));
  return rows
    .map((row) => ({ row, value: sortValue(row.rows[0].cells[column]) }))
    .sort((left, right) => compare(left.value, right.value))
    .map(({ row }) => row);
}

/**
 * A heading's button goes through both directions, and then back to the report's own order.
 * @param {HTMLTableElement} table
 * @param {() => void} onSorted
 */
function makeSortable(table, onSorted) {
  const rows = [...table.tBodies];
  const headings = all(table, "th");
  headings.forEach((heading, column) => {
    const button = element("button", { type: "button", textContent: heading.textContent ?? "" });
    const orders = ["ascending", "descending"];
    if (heading.classList.contains("n")) {
      orders.reverse();
    }
    heading.replaceChildren(button);
    button.addEventListener("click", () => {
      const order = orders.at(orders.indexOf(heading.getAttribute("aria-sort") ?? "") + 1);
      headings.forEach((other) => other.removeAttribute("aria-sort"));
      if (order) {
        heading.setAttribute("aria-sort", order);
      }
      const direction = order === "ascending" ? 1 : -1;
      table.tHead?.after(...(order ? sortedRows(rows, column, direction) : rows));
      onSorted();
    });
  });
}

/**
 * Shows only the first rows of a long ranking, with a search box and a button for the rest.
 * @param {HTMLElement} block
 * @param {HTMLTableElement} table
 * @returns {() => void} to be called when the rows have moved
 */
function makeFoldable(block, table) {
  const search = element("input", { type: "search", placeholder: "Find a name" });
  search.ariaLabel = `Find a name in ${table.ariaLabel}`;
  const more = element("button", { type: "button", className: "more" });
  const status = element("p", { className: "vague", role: "status" });
  let folded = true;

  /** @type {(row: HTMLElement, wanted: string) => boolean} */
  const mentions = (row, wanted) =>
    all(row, "td:not(.n)").some((cell) => cell.textContent?.toLowerCase().includes(wanted));

  const refresh = () => {
    const wanted = search.value.trim().toLowerCase();
    let found = 0;
    for (const row of table.tBodies) {
      const matches = wanted === "" || mentions(row, wanted);
      found += Number(matches);
      row.hidden = !matches || (folded && found > FOLDED_ROWS);
    }
    // The remainder is what all of the rows leave out, so it goes only with all of them.
    if (table.tFoot) {
      table.tFoot.hidden = folded || wanted !== "";
    }
    more.hidden = found <= FOLDED_ROWS;
    more.textContent = folded ? `Show ${counted(found, "row")}` : `Show ${FOLDED_ROWS} rows`;
    more.ariaExpanded = String(!folded);
    status.textContent =
      wanted && `In ${withCommas(found)} of the ${withCommas(table.tBodies.length)} rows here.`;
  };

  search.addEventListener("input", refresh);
  more.addEventListener("click", () => {
    folded = !folded;
    refresh();
    if (folded) {
      more.scrollIntoView({ block: "nearest" });
    }
  });
  addToTitle(block, search);
  block.append(status, more);
  refresh();
  return refresh;
}

/**
 * The cells that the script makes are like those that memprof writes.
 * @param {number} number
 * @param {(number: number) => string} format
 */
function numberCell(number, format) {
  const cell = element("td", { className: "n", textContent: format(number) });
  cell.dataset.n = String(number);
  return cell;
}

/**
 * @param {number} part
 * @param {number} whole
 * @param {number} decimals
 */
function shareCell(part, whole, decimals) {
  const cell = element("td", { className: "n", textContent: "-" });
  if (whole !== 0) {
    cell.textContent = percent(part / whole, decimals);
    cell.dataset.share = String(part / whole);
    cell.style.setProperty("--share", cell.dataset.share);
  }
  return cell;
}

/**
 * A table with only its headings.
 * @param {string} ariaLabel
 * @param {{ key: string, title: string, isText?: boolean }[]} columns
 */
function emptyTable(ariaLabel, columns) {
  const table = element("table", { ariaLabel });
  const row = table.createTHead().insertRow();
  for (const { key, title, isText } of columns) {
    const heading = element("th", { scope: "col", className: isText ? "" : "n", textContent: title });
    heading.dataset.key = key;
    row.append(heading);
  }
  return table;
}

/** @param {HTMLTableElement} table */
function enhanceTable(table) {
  for (const cell of all(table, "td[data-share]")) {
    cell.style.setProperty("--share", cell.dataset.share ?? "0");
  }
  const ranking = /** @type {HTMLElement | null} */ (table.closest(".ranking"));
  const isLong = ranking !== null && table.tBodies.length > FOLDED_ROWS;
  makeSortable(table, isLong ? makeFoldable(ranking, table) : () => {});
}
