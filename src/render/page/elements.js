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
 * @param {HTMLElement} holder
 */
function shownName(holder) {
  return (holder.querySelector("[data-choice], summary") ?? holder).textContent ?? "";
}

/** @param {HTMLElement} holder */
function wholeName(holder) {
  return (holder.querySelector("details")?.lastChild ?? holder).textContent ?? "";
}

/** @param {HTMLElement} parent */
function nameIn(parent) {
  return shownName(all(parent, ".name")[0]);
}

/**
 * Copies of a name's nodes, with its means to choose it and to see the whole.
 * @param {HTMLElement} holder
 */
function copyOfName(holder) {
  return [...holder.cloneNode(true).childNodes];
}
