// The explorer's controls. Every isochrone comes from the server.

const formatSignificant = value => Number(value.toPrecision(3)).toLocaleString("en");
// For each slider, the same quantity in its other usual form
const SLIDER_NOTES = {
  logage: value => `${formatSignificant(10 ** (value - 6))} Myr`,
  mh: () => "",
  distance_modulus: value => `${formatSignificant(10 ** (value / 5 + 1))} pc`,
  ebv: () => "",
};
const AXIS_CONTROLS = ["colour", "magnitude"];

let state, plot, plottedAxes;
let isRequestPending = false, isIsochroneStale = false, starRequestCount = 0;
const values = {};  // kept apart from the sliders, which round to their steps

const getChoices = ids => Object.fromEntries(ids.map(id => [id, getElement(id).value]));
const getView = () => ({...plottedAxes, ...getChoices(["grid"]), ...values});

async function sendRequest(path, query = {}, method = "GET") {
  const response = await fetch(`${path}?${new URLSearchParams(query)}`, {method}).catch(() => {
    throw new Error("The explorer has stopped. Start it again.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

const requestJson = async (...request) => (await sendRequest(...request)).json();

/** Wrap the event handler `action`, so that the page shows its error. */
const reportErrors = action => async (...parameters) => {
  try {
    getElement("message").textContent = "";
    await action(...parameters);
  } catch (error) {
    getElement("message").textContent = error.message;
  }
};

/** Request the isochrone for the controls. One request is pending at a time, and the latest values always follow. */
async function updateIsochrone() {
  isIsochroneStale = true;
  if (isRequestPending || !plot) return;
  isRequestPending = true;
  try {
    while (isIsochroneStale) {
      isIsochroneStale = false;
      const [target, view] = [plot, getView()];
      target.setIsochrone(await requestJson("isochrone", view));
      target.container.dispatchEvent(new CustomEvent("isochrone", {detail: view}));
    }
  } finally {
    isRequestPending = false;
  }
}

async function updateStars() {
  const requestNumber = ++starRequestCount, axes = getChoices(AXIS_CONTROLS);
  const data = await requestJson("stars", axes), table = await unpackTable(data.stars);
  if (requestNumber !== starRequestCount) return;
  const [x, y] = [data.x, data.y].map(axis => ({...axis, values: table.columns.get(axis.column).values}));
  const groups = groupStars(table, data.hasMembership ? data.minMemberProbability : -Infinity);
  plot = new ScatterPlot(getElement("cmd"), {x, y, groups, describeRow: row => describeRow(table, data.shownColumns, row)});
  plottedAxes = axes;
  if (data.fitted) plot.setCurve("fit", data.fitted, {line_color: getColour("selected"), line_width: 1.2});
  getElement("member-key").textContent = data.hasMembership ? "Members" : "Stars";
  getElement("field-key").hidden = !data.hasMembership;
  getElement("fit-key").hidden = !data.fitted;
  await Promise.all([plot.show(), updateIsochrone()]);
}

/** Set `values[name]`, within the grid's range, and show it in every input except `source`. */
function setValue(name, value, source = null) {
  const [min, max] = state.grids[getElement("grid").value].ranges[name];
  values[name] = Math.min(Math.max(value, min), max);
  for (const input of getElement(name).querySelectorAll("input")) {
    // A slider's steps count from its minimum, which must therefore be round.
    const limits = {min: Math.floor(100 * min) / 100, max: Math.ceil(100 * max) / 100};
    if (input !== source) Object.assign(input, limits, {value: Number(values[name].toFixed(3))});
  }
  getElement(name).querySelector("output").textContent = SLIDER_NOTES[name](values[name]);
}

function setValues(newValues) {
  for (const name in SLIDER_NOTES) setValue(name, newValues[name]);
}

/** Show the server's `newState`, and keep the current axes if it has them. */
async function showState(newState) {
  state = newState;
  const grids = Object.entries(state.grids).map(([key, {name}]) => new Option(name, key));
  getElement("grid").replaceChildren(...grids);
  getElement("grid").value = state.selected.grid;
  for (const id of AXIS_CONTROLS) {
    const select = getElement(id), names = state[`${id}s`], previous = select.value;
    select.replaceChildren(...names.map(name => new Option(name, name)));
    select.value = names.includes(previous) ? previous : state.selected[id];
  }
  getElement("result").innerHTML = state.result;  // escaped by the server's template
  setValues(state.values);
  await updateStars();
}

async function runFit() {
  const query = {...getChoices([...AXIS_CONTROLS, "grid"]), shown_bands_only: getElement("shown-bands-only").checked};
  getElement("fit").disabled = true;
  getElement("progress").textContent = "Fitting… The first fit after installing also compiles, for about a minute.";
  let outcome = "The fit failed.";
  try {
    await showState(await requestJson("fit", query, "POST"));
    outcome = `Done. ${document.querySelector("#status strong").textContent} The result is below.`;
  } finally {
    getElement("fit").disabled = false;
    getElement("progress").textContent = outcome;
  }
}

async function saveFigure(fileFormat) {
  const [xlim, ylim] = plot.getLimits();
  const query = {...getView(), ...getChoices(["journal", "columns"]), xlim, ylim, file_format: fileFormat};
  downloadBlob(await (await sendRequest("figure", query)).blob(), `cmd.${fileFormat}`);
}

for (const name in SLIDER_NOTES) {
  getElement(name).oninput = reportErrors(({target}) => {
    if (!Number.isFinite(target.valueAsNumber)) return;
    setValue(name, target.valueAsNumber, target);
    return updateIsochrone();
  });
  getElement(name).onchange = () => setValue(name, values[name]);
}
for (const id of AXIS_CONTROLS) getElement(id).onchange = reportErrors(updateStars);
for (const button of document.querySelectorAll("[data-format]")) {
  button.onclick = reportErrors(() => saveFigure(button.dataset.format));
}
getElement("grid").onchange = reportErrors(() => { setValues(values); return updateIsochrone(); });
getElement("reset").onclick = reportErrors(() => { setValues(state.values); return updateIsochrone(); });
getElement("fit").onclick = reportErrors(runFit);

reportErrors(async () => {
  await showState(await requestJson("state"));
  document.body.dataset.ready = "true";
})();
