// A click on a heading sorts the table by that column; another click reverses it.
for (const heading of document.querySelectorAll("th")) {
  heading.addEventListener("click", () => {
    const rising = heading.ariaSort !== "ascending";
    for (const other of heading.parentNode.cells) other.ariaSort = null;
    heading.ariaSort = rising ? "ascending" : "descending";
    const compare = (a, b) => {
      const [x, y] = [a, b].map((row) => row.cells[heading.cellIndex]);
      return x.classList.contains("text") ? x.textContent.localeCompare(y.textContent) : x.textContent - y.textContent;
    };
    const body = document.querySelector("tbody");
    body.append(...[...body.rows].sort((a, b) => (rising ? compare(a, b) : compare(b, a))));
  });
}
