// Sorts a table by the clicked column; withheld cells go last either way.
const numberIn = (text) => Number(text.replace(/∞|^all but .*/, "Infinity").replace(/[,≤≥<>%]| people/g, ""))
  / (text.endsWith("%") ? 100 : 1);
for (const heading of document.querySelectorAll("th")) {
  const body = heading.closest("table").tBodies[0];
  const cellOf = (row) => row.cells[heading.cellIndex];
  heading.addEventListener("click", () => {
    const direction = heading.ariaSort === "ascending" ? -1 : 1;
    for (const other of heading.parentNode.cells) other.ariaSort = null;
    heading.ariaSort = direction > 0 ? "ascending" : "descending";
    const compare = (...rows) => {
      const [a, b] = rows.map((row) => cellOf(row).firstChild?.data.trim() ?? "");
      if (a === "–" || b === "–") return (a === "–") - (b === "–");
      const difference = numberIn(a) - numberIn(b);
      return direction * (isNaN(difference) ? a.localeCompare(b, "en", { numeric: true }) : difference);
    };
    body.append(...[...body.rows].sort(compare));
  });
}
