// Sorts a table by the clicked column; withheld cells go last either way.
for (const heading of document.querySelectorAll("th")) {
  const body = heading.closest("table").tBodies[0];
  const cellOf = (row) => row.cells[heading.cellIndex];
  if (body.rows.length && cellOf(body.rows[0]).classList.contains("text")) {
    heading.style.textAlign = "left";
  }
  heading.addEventListener("click", () => {
    const direction = heading.ariaSort === "ascending" ? -1 : 1;
    for (const other of heading.parentNode.cells) other.ariaSort = null;
    heading.ariaSort = direction > 0 ? "ascending" : "descending";
    const compare = (...rows) => {
      const [a, b] = rows.map((row) => cellOf(row).textContent);
      if (a === "–" || b === "–") return (a === "–") - (b === "–");
      const difference = a.replaceAll(",", "") - b.replaceAll(",", "");
      return direction * (isNaN(difference) ? a.localeCompare(b, "en", { numeric: true }) : difference);
    };
    body.append(...[...body.rows].sort(compare));
  });
}
