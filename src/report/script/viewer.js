// The viewer shows one signal's pictures. The keyboard steps through the rows of its list, and labels them.
//
// The address ends in the id of the signal that is open, so links, Back and a reload all lead to it.

class Viewer {
  list = null;
  row = null;
  // Counts the openings, so that pictures which arrive late are not shown for another signal.
  #opening = 0;

  constructor(dialog, lists) {
    Object.assign(this, { dialog, lists });
    this.note = dialog.querySelector("input");
    this.actions = {
      previous: () => this.step(-1),
      next: () => this.step(1),
      interesting: () => this.label("interesting"),
      interference: () => this.label("interference"),
      unsure: () => this.label("unsure"),
      none: () => this.label(""),
      note: () => this.note.focus(),
      labels: () => labels.save(lists.filter((list) => list.canBeLabelled)),
      png: () => this.savePicture("png"),
      svg: () => this.savePicture("svg"),
      row: () => this.close("table"),
      close: () => this.close("sheet"),
    };
    for (const button of document.querySelectorAll("[data-action]")) {
      button.addEventListener("click", this.actions[button.dataset.action]);
    }
    this.note.addEventListener("input", () => labels.change(this.row.signal, { note: this.note.value }));
    dialog.addEventListener("cancel", () => this.close("sheet"));
    addEventListener("keydown", (event) => this.#press(event));
    addEventListener("hashchange", () => this.followAddress());
    labels.addEventListener("change", () => this.#showLabel());
  }

  #press(event) {
    if (event.ctrlKey || event.altKey || event.metaKey || event.isComposing) return;
    if (event.target === this.note && ["Enter", "Escape"].includes(event.key)) {
      event.preventDefault();
      return this.dialog.focus();
    }
    if (event.target instanceof HTMLInputElement) return event.key === "Escape" && event.target.blur();
    // Each control names its own keys. Outside the viewer, only those of the page's own buttons work.
    const hasKey = (control) => control.ariaKeyShortcuts.toLowerCase().split(" ").includes(event.key.toLowerCase());
    const controls = document.querySelectorAll(this.dialog.open ? "dialog [aria-keyshortcuts]" : ".labelling [aria-keyshortcuts]");
    const control = [...controls].find(hasKey);
    if (!control || control.closest("[hidden]")) return;
    event.preventDefault();
    // A key that is held down steps, but does not label signals that nobody has seen.
    if (event.repeat && !["next", "previous"].includes(control.dataset.action)) return;
    if (control === this.note) this.note.focus();
    else control.click();
  }

  async followAddress() {
    const id = location.hash.slice(1);
    for (const list of this.lists) {
      const row = list.rows.find((row) => row.signal?.id === id);
      if (row) {
        list.admit(row);
        return this.open(list, row);
      }
    }
    // A hit beyond the end of its table can have a picture too.
    const packed = id && (await packedPicture(id));
    if (packed) this.open(null, { number: "", signal: { id, title: packed.dataset.title } });
    else this.dialog.close();
  }

  // Opens the first row that has no label yet.
  start() {
    const rows = this.lists.filter((list) => list.canBeLabelled).flatMap((list) => list.passed);
    const row = rows.find((row) => !labels.of(row.signal).label) ?? rows[0];
    if (row) location.hash = row.signal.id;
  }

  async open(list, row) {
    Object.assign(this, { list, row });
    const opening = ++this.#opening;
    const { dialog } = this;
    const place = list ? `${list.name}: ${list.passed.indexOf(row) + 1} of ${list.passed.length}. Its id is ${row.signal.id}.` : "";
    dialog.querySelector("h3").textContent = list ? `${row.number}. ${row.signal.title}` : row.signal.title;
    dialog.querySelector(".place").textContent = place;
    dialog.querySelector(".labels").hidden = !list?.canBeLabelled;
    this.#showLabel();
    if (!dialog.open) {
      dialog.showModal();
      dialog.focus();
    }
    const sightings = await sightingsOf(row.signal);
    if (opening === this.#opening) dialog.querySelector("section").replaceChildren(...sightings.map(figureOf));
  }

  #showLabel() {
    if (!this.list?.canBeLabelled) return;
    const { label, note } = labels.of(this.row.signal);
    for (const button of this.dialog.querySelectorAll("[aria-pressed]")) button.ariaPressed = button.dataset.action === label;
    if (this.note.value !== note) this.note.value = note;
    const inCatalogue = this.row.signal.label;
    const differs = inCatalogue && inCatalogue !== label ? `The catalogue says ${inCatalogue}.` : "";
    const volatile = labels.isVolatile ? "This browser does not keep labels, so save them before you leave." : "";
    this.dialog.querySelector(".remark").textContent = `${differs} ${volatile}`;
  }

  step(direction) {
    const row = this.list?.passed[this.list.passed.indexOf(this.row) + direction];
    if (row) {
      history.replaceState(null, "", `#${row.signal.id}`);
      this.open(this.list, row);
    } else if (this.list) {
      const hint = direction > 0 && this.list.canBeLabelled ? " S saves the labels." : "";
      this.dialog.querySelector(".place").textContent = `${this.list.name}: this is the ${direction > 0 ? "last" : "first"}.${hint}`;
    }
  }

  label(label) {
    labels.change(this.row.signal, { label });
    if (label) this.step(1);
  }

  async savePicture(format) {
    const { signal } = this.row;
    const figures = (await sightingsOf(signal)).filter((sighting) => sighting.markup).map(figureOf);
    if (!figures.length) return;
    const svg = standaloneSvg(signal.title, figures, format === "svg" ? 1 : PNG_PIXELS_PER_PIXEL);
    download(`${signal.id}.${format}`, format === "svg" ? svg.blob : await pngOf(svg));
  }

  // Goes back to the signal's place in the `table` or on the `sheet`.
  close(view) {
    this.dialog.close();
    history.replaceState(null, "", location.href.split("#")[0]);
    const shown = this.list?.[view].reveal(this.row);
    (shown?.querySelector("a") ?? shown)?.focus();
    shown?.scrollIntoView({ block: "nearest", inline: "start" });
  }
}

function figureOf({ id, caption = "", link, markup, isOfGroup }) {
  const figure = element("figure");
  // The markup is the page's own drawing, in which all text has been escaped.
  figure.innerHTML = markup ?? "";
  figure.dataset.caption = caption;
  const words = element("figcaption", {}, link ? element("a", { href: link }, caption) : caption);
  if ((!markup || isOfGroup)) {
    words.append(markup ? " To draw this one, run " : " It has no picture yet. To draw one, run ");
    words.append(element("code", {}, `multibeam report . --hit ${id}`), " in this page's folder.");
  }
  figure.prepend(words);
  return figure;
}

function startPage() {
  const lists = [...document.querySelectorAll(".table")].map((frame) => new List(frame));
  const viewer = new Viewer(document.querySelector("dialog"), lists);
  const labelled = lists.filter((list) => list.canBeLabelled).flatMap((list) => list.rows);
  const labelling = document.querySelector(".labelling");
  if (labelling) {
    labelling.querySelector(".start").addEventListener("click", () => viewer.start());
    const count = () => {
      const done = labelled.filter((row) => labels.of(row.signal).label).length;
      labelling.querySelector("span").textContent = `${done} of ${labelled.length} have a label.`;
    };
    labels.addEventListener("change", count);
    count();
  }
  viewer.followAddress();
}

startPage();
