// The reader's labels and notes. The browser keeps them by each signal's id, and they save as the table that a survey's
// catalogue takes back.

const LABELS_FILE = "labels.csv";

class Labels extends EventTarget {
  // The label or the note that the reader has given here, by id. Each wins over what the catalogue said when the page was written.
  #changes = new Map();
  // Whether the browser has refused to keep a label.
  isVolatile = false;
  hasUnsaved = false;

  constructor() {
    super();
    // Another tab has labelled something.
    addEventListener("storage", () => {
      if (!this.isVolatile) this.#changes.clear();
      this.dispatchEvent(new Event("change"));
    });
    addEventListener("beforeunload", (event) => this.isVolatile && this.hasUnsaved && event.preventDefault());
  }

  static #keyOf(signal) {
    return `multibeam label ${signal.id}`;
  }

  #changesOf(signal) {
    if (!this.#changes.has(signal.id)) this.#changes.set(signal.id, stored("localStorage", Labels.#keyOf(signal)));
    return this.#changes.get(signal.id);
  }

  of(signal) {
    return { label: signal.label ?? "", note: signal.note ?? "", ...this.#changesOf(signal) };
  }

  change(signal, changes) {
    const changed = { ...this.#changesOf(signal), ...changes };
    this.#changes.set(signal.id, changed);
    this.isVolatile ||= !store("localStorage", Labels.#keyOf(signal), changed);
    this.hasUnsaved = true;
    this.dispatchEvent(new CustomEvent("change", { detail: signal }));
  }

  // Saves every label on the page. A label or a note that was taken away is written as `none`, so that the catalogue drops it too.
  save(lists) {
    // A spreadsheet would run text that starts like a formula, unless an apostrophe stands before it.
    const textCell = (text) => `"${text.replace(/^(?=\s*[=+\-@])/, "'").replaceAll('"', '""')}"`;
    const lines = ["id,label,note,table,row,signal"];
    for (const list of lists) {
      for (const { signal, number } of list.rows.filter((row) => row.signal)) {
        const cellOf = (key) => this.of(signal)[key] || (this.#changesOf(signal)?.[key] === "" ? "none" : "");
        const [label, note] = ["label", "note"].map(cellOf);
        if (label || note) {
          lines.push([signal.id, label, textCell(note), textCell(list.name), number, textCell(signal.title)].join());
        }
      }
    }
    // The byte-order mark tells a spreadsheet that this is UTF-8.
    download(LABELS_FILE, new Blob(["\ufeff", lines.join("\r\n"), "\r\n"], { type: "text/csv" }));
    this.hasUnsaved = false;
  }
}

const labels = new Labels();
