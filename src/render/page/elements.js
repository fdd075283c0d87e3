// @ts-check
// The files of this folder are joined into one script. Text reaches the page only as textContent.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} [properties]
 * @returns {HTMLElementTagNameMap[Tag]}
 */
function element(tag, properties = {}) {
  return Object.assign(document.createElement(tag), properties);
}

/**
 * @param {ParentNode} parent
 * @param {string} selector
 * @returns {HTMLElement[]}
 */
function all(parent, selector) {
  return [.../** @type {NodeListOf<HTMLElement>} */ (parent.querySelectorAll(selector))];
}

/**
 * Puts a control on the line of a block's heading.
 * @param {HTMLElement} block
 * @param {HTMLElement} control
 */
function addToTitle(block, control) {
  const line = element("div", { className: "title" });
  const [heading] = all(block, "h3");
  heading.replaceWith(line);
  line.append(heading, control);
}

/**
 * A name as it is shown, which for a long one is its short form.
 * @param {HTMLElement} parent
 */
function nameIn(parent) {
  const [name] = all(parent, ".name");
  return (name.querySelector("summary") ?? name).textContent ?? "";
}

/**
 * @param {string | undefined} list with commas between, and nothing for a zero
 * @returns {number[]}
 */
function numbersOf(list) {
  return list === undefined ? [] : list.split(",").map(Number);
}

/** @param {number[]} values */
function sumOf(values) {
  return values.reduce((sum, value) => sum + value, 0);
}

/** @param {number} count */
function withCommas(count) {
  return Math.round(count).toLocaleString("en-US");
}

/**
 * 1,200 as "1.2K".
 * @param {number} count
 */
function compact(count) {
  return count.toLocaleString("en-US", { notation: "compact", maximumSignificantDigits: 3 });
}

/**
 * @param {number} count
 * @param {string} noun
 */
function counted(count, noun) {
  return `${withCommas(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * Something is never rounded to nothing.
 * @param {number} share
 */
function percent(share) {
  return share > 0 && share < 0.0005 ? "<0.1%" : `${(100 * share).toFixed(1)}%`;
}
