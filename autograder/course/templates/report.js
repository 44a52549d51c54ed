const table = document.querySelector("#class"), body = table.tBodies[0], rows = [...body.rows];
const search = document.querySelector("#search");
const plain = text => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase();

search.oninput = () => {
  const words = plain(search.value).split(/\s+/);
  for (const row of rows) {
    const text = plain(`${row.textContent} ${row.dataset.more}`);
    row.hidden = !words.every(word => text.includes(word));
  }
  const count = rows.filter(row => !row.hidden).length;
  document.querySelector("#shown").textContent = `${count} of ${rows.length}`;
};
search.oninput();

const headings = [...table.tHead.rows[0].cells];
const collator = new Intl.Collator(undefined, {numeric: true});
headings.forEach((heading, column) => heading.onclick = () => {
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  headings.forEach(other => other.ariaSort = null);
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const text = row => row.cells[column].textContent;
  const compare = heading.classList.contains("number") ? (a, b) => a - b : collator.compare;
  // Empty cells come last, whichever way it is sorted.
  body.append(...rows.sort((a, b) => !text(a) - !text(b) || sign * compare(text(a), text(b))));
});
