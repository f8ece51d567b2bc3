// The report's linked plots and its table of stars.

const INITIAL_STAR_ROWS = 20;
const MORE_STAR_ROWS = 500;

async function showReport() {
  const data = readPageData(), table = await unpackTable(data.stars);
  const getValues = name => table.columns.get(name)?.values;
  const [ids, classes, probabilities] = ["id", "class", "p_member"].map(getValues);
  const groups = groupStars(table, data.minMemberProbability);
  let selection = null, matches = [], maxRowCount = INITIAL_STAR_ROWS;
  let order = {column: data.shownColumns.indexOf(data.sortColumn), isDescending: false};

  const plots = data.plots.map(({id, x, y, curves}) => {
    const plot = new ScatterPlot(getElement(id), {
      x: {...x, values: getValues(x.column)}, y: {...y, values: getValues(y.column)}, groups, onSelect: selectStars,
      describeRow: row => describeRow(table, data.shownColumns, row),
    });
    if (curves) plot.setIsochrone(curves);
    return plot;
  });

  const columns = data.shownColumns.map(name => table.columns.get(name)).map(column => ({
    label: formatHeading(column), title: column.description,
    className: column.name === "id" ? "name" : column.decimals === null ? "" : "number",
    getKey: row => column.values[row], getContent: row => formatValue(column, row),
  }));
  const view = new SortableTable(getElement("stars"), columns, {
    onSort: requested => { order = requested; updateTable(); },
    onHover: row => { for (const plot of plots) plot.highlightRow(row); },
  });

  function selectStars(rows) {
    selection = rows;
    for (const plot of plots) plot.setSelection(rows);
    getElement("clear").hidden = !rows;
    // The filters are dropped if they would hide the whole selection.
    if (rows?.length && !filterStars(rows).length) {
      getElement("search").value = "";
      getElement("group").value = "all";
    }
    updateTable();
  }

  function filterStars(rows) {
    const query = getElement("search").value.trim().toLowerCase(), group = getElement("group").value;
    const isInGroup = {
      all: () => true, members: row => probabilities[row] > data.minMemberProbability,
    }[group] ?? (row => classes[row] === group);
    return rows.filter(row => isInGroup(row) && (!query || ids[row].toLowerCase().includes(query)));
  }

  function updateTable() {
    matches = view.sortRows(filterStars(selection ?? listRows(table)), order);
    view.renderRows(matches.slice(0, maxRowCount));
    const counts = `Showing ${formatCount(Math.min(maxRowCount, matches.length))} of ${formatCount(matches.length)}`;
    getElement("row-count").textContent = counts + (selection ? `, among ${formatCount(selection.length)} selected` : "");
    getElement("more").hidden = matches.length <= maxRowCount;
  }

  getElement("search").oninput = getElement("group").onchange = updateTable;
  getElement("clear").onclick = () => selectStars(null);
  getElement("more").onclick = () => { maxRowCount += MORE_STAR_ROWS; updateTable(); };
  getElement("download").onclick = () => downloadCsv(table, matches, "stars.csv");
  updateTable();
  await Promise.all(plots.map(plot => plot.show()));
  document.body.dataset.ready = "true";
}

showReport();
