// One of the page's tables, with its filters, its order and its contact sheet.
//
// Its rows come as JSON. Only the first that pass the filters are put into the page, and more as the reader scrolls.

const ROWS_AT_ONCE = 500;
const TILES_AT_ONCE = 300;

// A cell with more letters than this may wrap.
const LONG_TEXT = 24;

// Some items, of which the first are in a box that scrolls.
class GrowingView {
  #made = new Map();
  #items = [];

  constructor(box, parent, step, make) {
    Object.assign(this, { parent, step, make });
    box.addEventListener("scroll", () => {
      if (box.scrollTop + 2 * box.clientHeight > box.scrollHeight) this.growTo(parent.children.length + step);
    });
  }

  show(items) {
    this.#items = items;
    this.#made.clear();
    this.parent.replaceChildren();
    this.growTo(this.step);
  }

  growTo(count) {
    for (const item of this.#items.slice(this.parent.children.length, count)) {
      this.#made.set(item, this.parent.appendChild(this.make(item)));
    }
  }

  elementOf(item) {
    return this.#made.get(item);
  }

  reveal(item) {
    this.growTo(this.#items.indexOf(item) + 1);
    return this.elementOf(item);
  }
}

class List {
  // The rows that pass the filters, in the order that is shown.
  passed = [];
  #order = null;

  constructor(frame) {
    const { name, columns, rows, canBeLabelled } = JSON.parse(frame.querySelector("script").textContent);
    Object.assign(this, { frame, name, rows, canBeLabelled });
    const ofLabel = (key) => ({ name: key, isText: true, isLive: true, textOf: (row) => labels.of(row.signal)[key] });
    const ofCell = (column, index) => ({ ...column, textOf: (row) => row.cells[index] });
    this.columns = [{ name: "#", textOf: (row) => String(row.number) }, ...columns.map(ofCell)];
    if (canBeLabelled) {
      this.columns.splice(1, 0, ofLabel("label"));
      this.columns.push({ ...ofLabel("note"), name: "your note" });
    }

    this.#buildHead();
    this.table = new GrowingView(frame.querySelector(".scroll"), frame.querySelector("tbody"), ROWS_AT_ONCE, (row) => this.#tableRow(row));
    const sheet = frame.querySelector(".sheet");
    this.sheet = sheet && new GrowingView(sheet, sheet, TILES_AT_ONCE, (row) => this.#tile(row));
    this.tilesInView = new IntersectionObserver((entries) => this.#drawTiles(entries), { root: sheet, rootMargin: "200px" });
    this.#restore();
    this.show();

    labels.addEventListener("change", ({ detail }) => this.#showLabels(detail));
    addEventListener("beforeprint", () => this.table.growTo(Infinity));
  }

  #buildHead() {
    const heading = (column, index) => {
      const cell = element("th", {}, element("button", {}, column.name));
      cell.addEventListener("click", () => {
        this.#order = { index, isRising: !(this.#order?.index === index && this.#order.isRising) };
        this.show();
      });
      return cell;
    };
    const input = (column) => element("input", { ariaLabel: `Filter by ${column.name}`, autocomplete: "off", oninput: () => this.show() });
    this.headings = this.columns.map(heading);
    this.inputs = this.columns.map(input);
    const filters = this.inputs.map((box) => element("td", {}, box));
    this.frame.querySelector("thead").append(element("tr", {}, ...this.headings), element("tr", {}, ...filters));
  }

  // The filters and the order belong to the tab, so that they are as they were after Back.
  get #stateKey() {
    return `multibeam list ${location.pathname} ${this.name} ${this.columns.map((column) => column.name)}`;
  }

  #restore() {
    const state = stored("sessionStorage", this.#stateKey);
    if (!state) return;
    this.#order = state.order;
    this.inputs.forEach((input, index) => (input.value = state.filters[index]));
  }

  show() {
    const tests = [];
    const complaints = [];
    this.inputs.forEach((input, index) => {
      const column = this.columns[index];
      const passes = input.value.trim() ? filterOf(input.value, column.isText) : () => true;
      input.ariaInvalid = !passes;
      if (!passes) complaints.push(` The filter on ${column.name} is no number, range or comparison, and is ignored.`);
      else if (input.value.trim()) tests.push((row) => passes(column.textOf(row)));
    });
    this.passed = this.rows.filter((row) => tests.every((test) => test(row)));
    this.#sort();
    this.table.show(this.passed);
    this.tilesInView.disconnect();
    this.sheet?.show(this.passed);
    this.frame.querySelector("output").textContent = `${this.passed.length} of ${this.rows.length} rows.${complaints.join("")}`;
    store("sessionStorage", this.#stateKey, { order: this.#order, filters: this.inputs.map((input) => input.value) });
  }

  // Empty cells come last, whichever way it sorts.
  #sort() {
    this.headings.forEach((heading) => (heading.ariaSort = null));
    if (!this.#order) return;
    const { index, isRising } = this.#order;
    const { textOf, isText } = this.columns[index];
    this.headings[index].ariaSort = isRising ? "ascending" : "descending";
    const compare = isText ? new Intl.Collator("en", { numeric: true }).compare : (a, b) => a - b;
    const keyed = this.passed.map((row) => ({ row, key: textOf(row) }));
    keyed.sort((a, b) => (a.key === "") - (b.key === "") || (isRising ? 1 : -1) * compare(a.key, b.key));
    this.passed = keyed.map(({ row }) => row);
  }

  // Makes sure that a row passes, by clearing the filters if need be.
  admit(row) {
    if (this.passed.includes(row)) return;
    this.inputs.forEach((input) => (input.value = ""));
    this.show();
  }

  #tableRow(row) {
    const cellOf = (column, index) => {
      const text = column.textOf(row);
      const href = row.signal ? `#${row.signal.id}` : row.link;
      const className = column.isText ? (text.length > LONG_TEXT ? "text long" : "text") : "";
      return element("td", { className }, index === 0 && href ? element("a", { href }, text) : text);
    };
    return element("tr", {}, ...this.columns.map(cellOf));
  }

  #tile(row) {
    const { id, title, caption } = row.signal;
    const lines = [element("b", {}, `${row.number}`), ...caption.map((line) => element("span", {}, line))];
    const tile = element("a", { href: `#${id}`, title, row }, element("div", { className: "images" }), ...lines);
    this.#markTile(tile, row);
    this.tilesInView.observe(tile);
    return tile;
  }

  #markTile(tile, row) {
    const label = this.canBeLabelled ? labels.of(row.signal).label : "";
    tile.dataset.label = label;
    tile.querySelector("b").textContent = label ? `${row.number}: ${label}` : row.number;
  }

  async #drawTiles(entries) {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      this.tilesInView.unobserve(target);
      const markup = (await sightingsOf(target.row.signal)).find((sighting) => sighting.markup)?.markup;
      const images = thumbnailsIn(markup ?? "").map((src) => element("img", { src, alt: "" }));
      target.firstChild.replaceChildren(...(images.length ? images : [markup ? "no waterfall" : "no picture yet"]));
    }
  }

  // Brings the labels up to date where they are shown. No row moves, so that the reader keeps their place.
  #showLabels(signal) {
    for (const row of this.canBeLabelled ? this.passed : []) {
      if (signal && row.signal !== signal) continue;
      const [tableRow, tile] = [this.table.elementOf(row), this.sheet.elementOf(row)];
      tableRow?.querySelectorAll("td").forEach((cell, index) => {
        if (this.columns[index].isLive) cell.replaceWith(this.#tableRow(row).cells[index]);
      });
      if (tile) this.#markTile(tile, row);
    }
  }
}
