// A BokehJS scatter plot with zoom, selection and tooltips.
//
// Where markers overlap, a large table is drawn with one for each cell of a fine lattice, and redrawn after a zoom.
// Selection and tooltips therefore search the table's rows, and not the markers that Bokeh holds.

const MAX_UNTHINNED_POINTS = 4000;
const LATTICE_CELL_PX = 3;  // of the container, which makes a cell of the frame about as large as a marker
const PICK_RADIUS_PX = 10;
const REDRAW_DELAY_MS = 60;
const TOOLTIP_OFFSET_PX = 14;

Bokeh.logger.set_level("warn");

class ClippedRendererView extends Bokeh.GlyphRenderer.prototype.default_view {
  get needs_clip() { return true; }
}

/** Move `renderer` to the level that Bokeh repaints without the markers beneath it, but by default does not clip. */
const moveToOverlay = renderer => Object.assign(renderer, {level: "overlay", default_view: ClippedRendererView});

function isInPolygon(x, y, xs, ys) {
  let isInside = false;
  for (let i = 0, j = xs.length - 1; i < xs.length; j = i++) {
    const crosses = (ys[i] > y) !== (ys[j] > y) && x < xs[i] + (y - ys[i]) * (xs[j] - xs[i]) / (ys[j] - ys[i]);
    if (crosses) isInside = !isInside;
  }
  return isInside;
}

/** Group the rows of a table of stars as ScatterPlot takes them: the field, and the members above it. */
function groupStars(table, minMemberProbability) {
  const probabilities = table.columns.get("p_member").values, rows = listRows(table);
  const members = rows.filter(row => probabilities[row] > minMemberProbability);
  const field = rows.filter(row => !(probabilities[row] > minMemberProbability));
  return [{rows: field, colour: "field", alpha: 0.45}, {rows: members, colour: "member", alpha: 0.9}];
}

class ScatterPlot {
  /**
   * `x` and `y` each have `values` by row, a `label`, `limits` as [start, end], and optionally `isLog`.
   * Each of `groups` has `rows`, a `colour` named in page.css and an `alpha`; later groups are drawn on top.
   * `describeRow(row)` returns a tooltip's lines. `onSelect(rows or null)`, if given, enables selection.
   */
  constructor(container, {x, y, groups, describeRow, onSelect}) {
    Object.assign(this, {container, x, y, groups, describeRow, onSelect, selection: null, lines: new Map()});
    this.figure = this.#createFigure();
    let pointCount = 0;  // in a group and those above it, so that a dense field does not shrink the members
    const sizes = groups.toReversed().map(({rows}) => 19 * (pointCount += rows.length) ** -0.22).reverse();
    this.layers = groups.map(({colour, alpha}, index) => this.#addMarkers(
      {size: Math.min(Math.max(sizes[index], 2.6), 7), fill_color: getColour(colour), fill_alpha: alpha, line_color: null},
    ));
    this.selectionLayer = this.#addMarkers({size: 5, fill_color: getColour("selected"), line_color: null});
    const ringStyle = {size: 14, fill_color: null, line_color: getColour("selected"), line_width: 2};
    this.ringLayer = moveToOverlay(this.#addMarkers(ringStyle));
    this.tooltip = createElement("div", {className: "tooltip", role: "tooltip", hidden: true});
    this.#listenForEvents();
    this.#drawMarkers();
  }

  /** Replace the container's plot with this one. */
  async show() {
    const previous = this.container.plot, target = createElement("div");
    this.container.plot = this;
    previous?.shown.then(view => view.remove());
    this.container.replaceChildren(target, this.tooltip);
    this.shown = Bokeh.Plotting.show(this.figure, target);
    this.view = await this.shown;
  }

  setGroups(groups) {
    this.groups = groups;
    this.#drawMarkers();
  }

  setSelection(rows) {
    this.selection = rows;
    this.layers.forEach((layer, index) => { layer.glyph.fill_alpha = this.groups[index].alpha * (rows ? 0.4 : 1); });
    this.#drawRows(this.selectionLayer, rows ?? []);
    this.highlightRow(null);
  }

  /** Draw a ring around `row`. With null, only a single selected row has one. */
  highlightRow(row) {
    this.#drawRows(this.ringLayer, row !== null ? [row] : this.selection?.length === 1 ? this.selection : []);
  }

  /** Draw or update the curve `name`, whose `x` and `y` have null at breaks. `style` has Bokeh's line properties. */
  setCurve(name, {x, y}, style = {}) {
    if (!this.lines.has(name)) {
      const source = new Bokeh.ColumnDataSource({data: {x: [], y: []}});
      const defaults = {line_color: getColour("model"), line_width: 1.6};
      moveToOverlay(this.figure.line({field: "x"}, {field: "y"}, {source, ...defaults, ...style}));
      this.lines.set(name, source);
    }
    const toArray = values => Float64Array.from(values, value => value ?? NaN);
    this.lines.get(name).data = {x: toArray(x), y: toArray(y)};
  }

  setIsochrone({isochrone, binaries}) {
    this.setCurve("isochrone", isochrone);
    this.setCurve("binaries", binaries, {line_dash: [5, 3], line_width: 1.1});
  }

  getLimits() {
    return [this.figure.x_range, this.figure.y_range].map(({start, end}) => [start, end]);
  }

  #createFigure() {
    const createRange = ({limits: [start, end]}) => new Bokeh.Range1d({start, end});
    const selectors = this.onSelect ? [Bokeh.BoxSelectTool, Bokeh.LassoSelectTool] : [];
    const dragTools = selectors.map(Tool => new Tool({renderers: [], continuous: false}));
    dragTools.push(new Bokeh.BoxZoomTool(), new Bokeh.PanTool());
    const wheelZoom = new Bokeh.WheelZoomTool({modifiers: {ctrl: true}, visible: false});
    const figure = Bokeh.Plotting.figure({
      x_range: createRange(this.x), x_axis_label: this.x.label, x_axis_type: this.x.isLog ? "log" : "linear",
      y_range: createRange(this.y), y_axis_label: this.y.label, y_axis_type: this.y.isLog ? "log" : "linear",
      tools: [...dragTools, wheelZoom, "zoom_out", "reset"], toolbar_location: "above",
      sizing_mode: "stretch_both", lod_threshold: null,
      // These borders make the frame square in a square container.
      min_border_left: 62, min_border_right: 14, min_border_top: 30, min_border_bottom: 46,
      background_fill_color: null, border_fill_color: null, outline_line_color: getColour("axis"),
    });
    const isTouchScreen = matchMedia("(pointer: coarse)").matches;  // where a drag must scroll the page
    figure.toolbar.setv({logo: null, active_drag: isTouchScreen ? null : dragTools[0]});
    figure.toolbar.active_scroll = isTouchScreen ? null : wheelZoom;
    const colour = getColour("axis");
    for (const axis of [...figure.xaxes, ...figure.yaxes]) {
      axis.setv({axis_line_color: null, major_tick_line_color: colour, minor_tick_line_color: null});
      axis.setv({major_label_text_color: colour, axis_label_text_color: colour, axis_label_text_font_style: "normal"});
      axis.setv({major_label_text_font_size: "12px", formatter: new Bokeh.BasicTickFormatter({use_scientific: false})});
      axis.major_label_policy = new Bokeh.NoOverlap();
      axis.ticker.desired_num_ticks = 5;
    }
    for (const grid of [...figure.xgrids, ...figure.ygrids]) grid.setv({grid_line_color: colour, grid_line_alpha: 0.15});
    return figure;
  }

  #addMarkers(style) {
    const source = new Bokeh.ColumnDataSource({data: {x: [], y: []}});
    return this.figure.scatter({field: "x"}, {field: "y"}, {source, ...style});
  }

  #listenForEvents() {
    const listen = (name, callback) => this.figure.on_event(name, {execute: callback});
    listen("mousemove", event => this.#showTooltip(this.#findNearestRow(event), event));
    listen("mouseleave", () => this.#showTooltip(null));
    listen("tap", event => {
      const row = this.#findNearestRow(event);
      this.#showTooltip(row, event);
      this.onSelect?.(row === null ? null : [row]);
    });
    listen("selectiongeometry", ({geometry, final}) => { if (final) this.onSelect(this.#findRowsIn(geometry)); });
    let timer;
    for (const range of [this.figure.x_range, this.figure.y_range]) {
      range.change.connect(() => {
        clearTimeout(timer);
        timer = setTimeout(() => this.#drawMarkers(), REDRAW_DELAY_MS);
      });
    }
    // Keep the size on paper, since Bokeh would redraw a resized plot only after printing.
    addEventListener("beforeprint", () => { this.container.style.width = `${this.screenWidth}px`; });
    addEventListener("afterprint", () => { this.container.style.width = ""; });
    new ResizeObserver(() => { this.screenWidth = this.container.clientWidth; }).observe(this.container);
    addEventListener("scroll", () => this.#showTooltip(null));
  }

  /** Return a function for each axis that maps a value to its fraction of the visible range. */
  #getScales() {
    return this.getLimits().map(([start, end], index) => {
      const transform = [this.x, this.y][index].isLog ? Math.log : value => value;
      const origin = transform(start), span = transform(end) - origin;
      return value => (transform(value) - origin) / span;
    });
  }

  #drawMarkers() {
    this.layers.forEach((layer, index) => this.#drawRows(layer, this.groups[index].rows));
    this.#drawRows(this.selectionLayer, this.selection ?? []);
  }

  #drawRows(layer, rows) {
    const drawn = rows.length > MAX_UNTHINNED_POINTS ? this.#thinRows(rows) : rows;
    const [x, y] = [this.x, this.y].map(({values}) => Float64Array.from(drawn, row => values[row]));
    layer.data_source.data = {x, y};
  }

  /** Keep the rows in view, and of those that share a cell of the lattice, the first. */
  #thinRows(rows) {
    const [scaleX, scaleY] = this.#getScales(), cellCount = Math.ceil(this.container.clientWidth / LATTICE_CELL_PX);
    const isOccupied = new Uint8Array(cellCount ** 2);
    return rows.filter(row => {
      const u = scaleX(this.x.values[row]), v = scaleY(this.y.values[row]);
      if (!(u >= 0 && u < 1 && v >= 0 && v < 1)) return false;
      const cell = Math.floor(u * cellCount) * cellCount + Math.floor(v * cellCount);
      return !isOccupied[cell] && (isOccupied[cell] = 1);
    });
  }

  #findNearestRow({x, y}) {
    const [scaleX, scaleY] = this.#getScales(), {inner_width: width, inner_height: height} = this.figure;
    const u = scaleX(x), v = scaleY(y);
    if (!(u >= 0 && u <= 1 && v >= 0 && v <= 1)) return null;
    let nearest = null, minSquaredDistance = PICK_RADIUS_PX ** 2;
    for (const {rows} of this.groups) {
      for (const row of rows) {
        const dx = width * (scaleX(this.x.values[row]) - u), dy = height * (scaleY(this.y.values[row]) - v);
        if (dx * dx + dy * dy <= minSquaredDistance) [nearest, minSquaredDistance] = [row, dx * dx + dy * dy];
      }
    }
    return nearest;
  }

  #findRowsIn({type, x, y, x0, x1, y0, y1}) {
    const [scaleX, scaleY] = this.#getScales();
    const xs = Array.from(type === "rect" ? [x0, x1, x1, x0] : x, scaleX);
    const ys = Array.from(type === "rect" ? [y0, y0, y1, y1] : y, scaleY);
    const isSelected = row => isInPolygon(scaleX(this.x.values[row]), scaleY(this.y.values[row]), xs, ys);
    return this.groups.flatMap(({rows}) => rows.filter(isSelected));
  }

  #showTooltip(row, event) {
    this.tooltip.hidden = row === null;
    if (row === null) return;
    this.tooltip.textContent = this.describeRow(row).join("\n");
    const {left, top} = this.container.getBoundingClientRect();
    const placeTooltip = (pointer, size, limit) => {
      const start = pointer + TOOLTIP_OFFSET_PX;
      return `${start + size <= limit ? start : Math.max(pointer - TOOLTIP_OFFSET_PX - size, 0)}px`;
    };
    this.tooltip.style.left = "0";  // measured where it has room
    const {offsetWidth, offsetHeight} = this.tooltip, {clientWidth, clientHeight} = document.documentElement;
    this.tooltip.style.left = placeTooltip(left + event.sx, offsetWidth, clientWidth);
    this.tooltip.style.top = placeTooltip(top + event.sy, offsetHeight, clientHeight);
  }
}
