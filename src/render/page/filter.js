// @ts-check
// The reader's choice of an object, a field and a function, and the bar that shows it. Under a
// filter the page has only the sections that follow it, so no other number can pass for filtered.

class Filter {
  /** @param {Cube} cube */
  constructor(cube) {
    this.cube = cube;
    /** @type {Map<number, number>} from a key to its chosen value */
    this.chosen = new Map();
    /** @type {((passes: CellTest, isOn: boolean) => void)[]} */
    this.followers = [];
    this.bar = element("div", { className: "filter", role: "region", ariaLabel: "Filter" });
    /** @type {{ name: HTMLElement, scroll: number } | undefined} where the first choice was made */
    this.origin = undefined;

    const [header] = all(document, "header");
    const hint = "Click an object, field or function to see only its samples.";
    header.append(element("p", { className: "vague unfiltered", textContent: hint }));
    header.prepend(element("p", { className: "vague filtered", textContent: "Before the filter:" }));
    const [contents] = all(document, "nav");
    const top = element("div", { className: "top" });
    contents.replaceWith(top);
    top.append(contents, this.bar);
    this.makeNamesButtons();
  }

  makeNamesButtons() {
    for (const name of all(document, "[data-choice]")) {
      Object.assign(name, { role: "button", tabIndex: 0, title: "Show only its samples" });
    }
    /** @param {Event} event */
    const chooseTarget = (event) => {
      const name = event.target instanceof Element && event.target.closest("[data-choice]");
      if (name instanceof HTMLElement) {
        event.preventDefault();
        this.choose(name);
      }
    };
    // Dragging over a name selects its text, to be copied.
    document.addEventListener("click", (event) => {
      if (!getSelection()?.toString()) {
        chooseTarget(event);
      }
    });
    document.addEventListener("keydown", (event) => {
      if (event.key === "Enter" || event.key === " ") {
        chooseTarget(event);
      }
    });
  }

  /** @param {HTMLElement} name */
  choose(name) {
    const [key, value] = numbersOf(name.dataset.choice);
    this.origin ??= { name, scroll: scrollY };
    this.chosen.set(key, value);
    this.apply();
    scrollTo(0, 0);
    all(this.bar, "button")[[...this.chosen.keys()].indexOf(key)].focus();
  }

  /** @param {number} key */
  remove(key) {
    this.chosen.delete(key);
    this.apply();
    if (this.chosen.size !== 0) {
      all(this.bar, "button")[0].focus();
    } else if (this.origin) {
      this.origin.name.focus({ preventScroll: true });
      scrollTo(0, this.origin.scroll);
      this.origin = undefined;
    }
  }

  apply() {
    const tests = [...this.chosen].map(([key, value]) => ({
      key,
      kept: new Set(numbersOf(this.cube.keys[key].names[value].dataset.selects)),
    }));
    /** @type {CellTest} */
    const passes = (cell) => tests.every(({ key, kept }) => kept.has(cell.values[key]));
    const isOn = tests.length !== 0;
    document.body.classList.toggle("is-filtered", isOn);
    this.bar.replaceChildren(...[...this.chosen].map(([key, value]) => this.chip(key, value)));
    this.followers.forEach((follow) => follow(passes, isOn));
    for (const link of /** @type {HTMLAnchorElement[]} */ (all(document, "nav a:not(.home)"))) {
      link.hidden = !document.querySelector(link.hash)?.getClientRects().length;
    }
  }

  /**
   * @param {number} key
   * @param {number} value
   */
  chip(key, value) {
    const { title, names } = this.cube.keys[key];
    const chip = element("button", { type: "button", title: wholeName(names[value]) });
    chip.ariaLabel = `Remove the filter on ${title.toLowerCase()} ${shownName(names[value])}`;
    chip.append(title, element("span", { className: "name", textContent: shownName(names[value]) }));
    chip.addEventListener("click", () => this.remove(key));
    return chip;
  }
}
