// A sortable table that lays out only its first rows, since thousands take seconds.

const COLLATOR = new Intl.Collator(undefined, {numeric: true});

class SortableTable {
  /**
   * Each of `columns` has a `label`, an optional `title` and `className`, `getKey(row)`, which returns a number or
   * a string to sort by, and `getContent(row)`, which returns a string or a node. Rows are integer indices.
   * `onSort({column, isDescending})` is called when a heading is clicked, and `onHover(row or null)` for the body.
   */
  constructor(element, columns, {onSort, onHover}) {
    Object.assign(this, {element, columns});
    this.headings = columns.map(({label, title = "", className = ""}, column) => {
      const heading = createElement("th", {scope: "col", title, className}, createElement("button", {}, label));
      heading.onclick = () => onSort({column, isDescending: heading.ariaSort === "ascending"});
      return heading;
    });
    element.createTHead().insertRow().append(...this.headings);
    this.body = element.createTBody();
    this.body.onmouseover = ({target}) => onHover(target.closest("tr")?.dataRow ?? null);
    this.body.onmouseleave = () => onHover(null);
  }

  /** Return `rows` in the given order, with empty cells last in both directions, and mark the sorted heading. */
  sortRows(rows, {column, isDescending}) {
    for (const heading of this.headings) heading.ariaSort = null;
    this.headings[column].ariaSort = isDescending ? "descending" : "ascending";
    const {getKey} = this.columns[column], sign = isDescending ? -1 : 1;
    const isEmpty = row => getKey(row) === "" || Number.isNaN(getKey(row));
    const compareKeys = (a, b) => typeof a === "number" ? a - b : COLLATOR.compare(a, b);
    const sorted = rows.filter(row => !isEmpty(row)).sort((a, b) => sign * compareKeys(getKey(a), getKey(b)));
    return sorted.concat(rows.filter(isEmpty));
  }

  renderRows(rows) {
    const fragment = new DocumentFragment();
    for (const row of rows) {
      const element = fragment.appendChild(createElement("tr", {dataRow: row}));
      for (const {label, className = "", getContent} of this.columns) {
        element.appendChild(createElement("td", {className}, getContent(row))).dataset.label = label;
      }
    }
    this.body.replaceChildren(fragment);
  }
}
