// Whether a cell's text passes what was typed into a column's filter.
function filterOf(typed) {
  const text = typed.trim().toLowerCase();
  if (text.startsWith("!") && text.length > 1) {
    const passes = filterOf(text.slice(1));
    return (cell) => !passes(cell);
  }
  const number = (word) => (word.trim() ? +word.trim().replace(/k$/, "e3").replace(/m$/, "e6").replace(/g$/, "e9") : NaN);
  const ends = text.startsWith(">") ? [number(text.replace(/^>=?/, "")), Infinity]
    : text.startsWith("<") ? [-Infinity, number(text.replace(/^<=?/, ""))]
    : text.split("..").map(number);
  const [low, high = low] = ends;
  return (cell) => {
    if (ends.some(isNaN) || cell.classList.contains("text")) return cell.textContent.toLowerCase().includes(text);
    return cell.textContent !== "" && low <= +cell.textContent && +cell.textContent <= high;
  };
}

// Only the first rows that pass are in the page, which keeps a long table quick.
for (const frame of document.querySelectorAll(".table")) {
  const body = frame.querySelector("tbody");
  const rows = [...body.rows];
  const inputs = [...frame.querySelectorAll("input")];
  const show = () => {
    const filters = inputs.flatMap((input, column) => (input.value.trim() ? [[column, filterOf(input.value)]] : []));
    const passed = rows.filter((row) => filters.every(([column, passes]) => passes(row.cells[column])));
    const shown = passed.slice(0, +frame.dataset.shown);
    for (const row of shown) row.hidden = false;
    body.replaceChildren(...shown);
    const rest = shown.length < passed.length ? `; the first ${shown.length} are shown` : "";
    frame.querySelector("output").textContent = `${passed.length} of ${rows.length} rows${rest}.`;
  };
  for (const input of inputs) input.addEventListener("input", show);

  // A click on a heading sorts by that column; another click reverses it.
  for (const heading of frame.querySelectorAll("th")) {
    heading.addEventListener("click", () => {
      const rising = heading.ariaSort !== "ascending";
      for (const other of heading.parentNode.cells) other.ariaSort = null;
      heading.ariaSort = rising ? "ascending" : "descending";
      const keyOf = (cell) => (cell.classList.contains("text") ? cell.textContent : +cell.textContent);
      const keys = new Map(rows.map((row) => [row, keyOf(row.cells[heading.cellIndex])]));
      const compare = (a, b) => (a > b) - (a < b);
      rows.sort((a, b) => (rising ? 1 : -1) * compare(keys.get(a), keys.get(b)));
      show();
    });
  }
  show();
}
