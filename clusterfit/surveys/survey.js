// A survey's linked plots, table and gallery of colour-magnitude diagrams.

const MAX_INITIAL_ROWS = 200;
const TEXT_CONTROLS = ["search", "flag", "view"];
const HEADLINE_COLUMN_COUNT = 3;  // age, distance and reddening, for tooltips and captions

/** Return `name` without case or punctuation, and the same without its numbers' leading zeros. */
function listNameKeys(name) {
  const text = name.normalize("NFKC").toLowerCase();
  return [text, text.replace(/(?<!\d)0+(?=\d)/g, "")].map(key => key.replace(/[\s_-]/g, ""));
}

/** Stack the two errors of a `text` such as "160 +61 -35", to save width. Any other text is returned as it is. */
function stackErrors(text) {
  const [, value, upper, lower, mark] = text.match(/^(\S+) (\+\S+) (-\S+)(.*)$/) ?? [];
  if (!value) return text;
  const [plus, minus] = [upper, lower].map(error => createElement("span", {}, error));
  return createElement("span", {}, `${value} `, createElement("span", {className: "errors"}, plus, " ", minus), mark);
}

async function showSurvey() {
  const data = readPageData(), table = await unpackTable(data.clusters), allRows = listRows(table);
  const getValues = name => table.columns.get(name).values;
  const [names, statuses, messages, directories] = ["cluster", "status", "message", "folder"].map(getValues);
  const flags = getValues("flags").map((text, row) => text.split(" ").filter(flag => flag && flag !== statuses[row]));
  const nameKeys = names.map(listNameKeys), plots = new Map();
  // The history entry holds the state, so that Back and reloading restore it.
  const state = {search: "", flag: "", view: "table", order: {column: 0, isDescending: false}, showsAll: false};
  if (history.state?.rowCount === table.rowCount) Object.assign(state, history.state);
  let groups = [], matches = [];

  const createLink = (row, ...content) => data.links[row]
    ? createElement("a", {href: `${directories[row]}/${data.links[row]}`}, ...content)
    : createElement("span", {}, ...content);
  const createTag = (name, className = "") =>
    createElement("span", {title: data.tags[name].meaning, className}, data.tags[name].label);
  const createStatus = row => createTag(statuses[row], statuses[row] === "ok" ? "" : "not-ok");
  const listHeadlines = row => data.columns.slice(0, HEADLINE_COLUMN_COUNT)
    .filter(({cells}) => cells[row]).map(({label, cells}) => [`${label}: `, cells[row][1]]);
  const describeCluster = row => [
    names[row], [statuses[row], ...flags[row]].map(name => data.tags[name].label).join(", "),
    ...listHeadlines(row).map(parts => parts.join("")),
  ];

  function createRemarks(row, withMessage) {
    const parts = flags[row].flatMap((flag, index) => [index ? ", " : "", createTag(flag)]);
    if (withMessage && messages[row]) parts.push(createElement("div", {className: "muted"}, messages[row]));
    return parts.length ? createElement("div", {}, ...parts) : "";
  }

  function createCard(row) {
    const src = `${directories[row]}/${data.previewFile}`, alt = `Colour-magnitude diagram of ${names[row]}`;
    const image = statuses[row] === "failed" ? "" : createElement("img", {loading: "lazy", src, alt});
    const lines = listHeadlines(row).map(([label, text]) => createElement("div", {}, label, stackErrors(text)));
    const caption = [createLink(row, names[row]), " ", createStatus(row), createRemarks(row, !image), ...lines];
    const events = {onmouseenter: () => highlightCluster(row), onmouseleave: () => highlightCluster(null)};
    return createElement("figure", events, createLink(row, image), createElement("figcaption", {}, ...caption));
  }

  const starCounts = getValues("n_stars");
  const view = new SortableTable(getElement("clusters"), [
    {label: "Cluster", className: "name", getKey: row => names[row], getContent: row => createLink(row, names[row])},
    {label: "Status", getKey: row => statuses[row], getContent: createStatus},
    {
      label: "Flags and message", className: "remarks",
      getKey: row => flags[row].join(" ") + messages[row], getContent: row => createRemarks(row, true),
    },
    {label: "Stars", className: "number", getKey: row => starCounts[row] || NaN, getContent: row => starCounts[row] || ""},
    ...data.columns.map(({label, cells}) => ({
      label, className: "number",
      getKey: row => cells[row]?.[0] ?? NaN, getContent: row => stackErrors(cells[row]?.[1] ?? ""),
    })),
  ], {onSort: order => changeState({order}), onHover: highlightCluster});

  function highlightCluster(row) {
    for (const plot of plots.values()) plot.highlightRow(row);
  }

  function filterRows() {
    const queries = listNameKeys(state.search), tag = state.flag;
    const hasTag = row => tag === "not_ok" ? statuses[row] !== "ok" : statuses[row] === tag || flags[row].includes(tag);
    return allRows.filter(row => queries.some((query, index) => nameKeys[row][index].includes(query)) && (!tag || hasTag(row)));
  }

  function renderRows(maxRowCount = state.showsAll ? Infinity : MAX_INITIAL_ROWS) {
    const rows = matches.slice(0, maxRowCount), isGallery = state.view === "gallery";
    view.renderRows(isGallery ? [] : rows);
    getElement("gallery").replaceChildren(...(isGallery ? rows.map(createCard) : []));
    getElement("table").hidden = isGallery;
    getElement("gallery").hidden = !isGallery;
    getElement("row-count").textContent = `Showing ${formatCount(rows.length)} of ${formatCount(matches.length)}`;
    getElement("all").hidden = rows.length === matches.length;
  }

  function updatePlot(plot) {
    plot.setGroups(groups);
    plot.setSelection(state.selection ? matches : null);
  }

  function changeState(changes) {
    Object.assign(state, changes, {rowCount: table.rowCount});
    const filtered = filterRows(), selected = state.selection && new Set(state.selection);
    groups = [
      {rows: filtered.filter(row => statuses[row] === "ok"), colour: "member", alpha: 0.75},
      {rows: filtered.filter(row => statuses[row] !== "ok"), colour: "model", alpha: 0.75},
    ];
    matches = view.sortRows(selected ? filtered.filter(row => selected.has(row)) : filtered, state.order);
    getElement("clear").hidden = !selected;
    renderRows();
    plots.forEach(updatePlot);
    history.replaceState(state, "");
  }

  function showPlot(id, ...axes) {
    const [x, y] = axes.map(axis => {
      const values = Float64Array.from(getValues(axis.column));
      for (const row of axis.omittedRows ?? []) values[row] = NaN;
      return {...axis, values};
    });
    const onSelect = selection => changeState({selection});
    plots.set(id, new ScatterPlot(getElement(id), {x, y, groups, describeRow: describeCluster, onSelect}));
    updatePlot(plots.get(id));
    return plots.get(id).show();
  }

  function showPopulationPlot(id) {
    const selects = ["x", "y"].map(axis => getElement(`${id}-${axis}`));
    const redrawPlot = () => {
      const axes = selects.map(select => data.axes[select.selectedIndex]);
      const omittedCount = new Set(axes.flatMap(axis => axis.omittedRows)).size;
      getElement(`${id}-omitted`).textContent = omittedCount ? `Omitted as mostly prior: ${formatCount(omittedCount)}` : "";
      return showPlot(id, ...axes);
    };
    selects.forEach((select, index) => {
      select.append(...data.axes.map(({label, column}) => new Option(label, column)));
      select.value = (state[id] ?? data.populationPlots[id])[index];
      select.onchange = () => {
        changeState({[id]: selects.map(({value}) => value)});
        redrawPlot();
      };
    });
    return redrawPlot();
  }

  for (const id of TEXT_CONTROLS) {
    getElement(id).value = state[id];
    getElement(id).oninput = ({target}) => changeState({[id]: target.value});
  }
  getElement("all").onclick = () => changeState({showsAll: true});
  getElement("clear").onclick = () => changeState({selection: null});
  getElement("download").onclick = () => downloadCsv(table, matches, "clusters.csv");
  // Paper gets every matching row. A gallery prints as shown, since new images would not load in time.
  addEventListener("beforeprint", () => { if (state.view === "table") renderRows(Infinity); });
  addEventListener("afterprint", () => { if (state.view === "table") renderRows(); });
  changeState({});
  await Promise.all([
    ...data.maps.map(({id, x, y}) => showPlot(id, x, y)), ...Object.keys(data.populationPlots).map(showPopulationPlot),
  ]);
  document.body.dataset.ready = "true";
}

showSurvey();
