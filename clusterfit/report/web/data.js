// Decode the tables of packing.py, and format them as text and CSV.

const BYTES_PER_NUMBER = 8;

function decompressText(base64) {
  const bytes = Uint8Array.fromBase64?.(base64) ?? Uint8Array.from(atob(base64), character => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate")));
}

/** Return {rowCount, columns}. `columns` maps a name to its metadata and `values`, with NaN for a missing number. */
async function unpackTable({rowCount, columns, numbers, texts}) {
  const [buffer, strings] = await Promise.all([decompressText(numbers).arrayBuffer(), decompressText(texts).json()]);
  const shuffled = new Uint8Array(buffer);
  let offset = 0;

  function readNumbers(decimals) {
    const values = new Float64Array(rowCount), bytes = new Uint8Array(values.buffer), scale = 10 ** decimals;
    for (let byte = 0; byte < BYTES_PER_NUMBER; byte++) {
      for (let row = 0; row < rowCount; row++) bytes[BYTES_PER_NUMBER * row + byte] = shuffled[offset++];
    }
    for (let row = 0; row < rowCount; row++) values[row] /= scale;
    return values;
  }

  for (const column of columns) {
    column.values = column.decimals === null ? strings[column.name] : readNumbers(column.decimals);
  }
  return {rowCount, columns: new Map(columns.map(column => [column.name, column]))};
}

const listRows = table => Array.from({length: table.rowCount}, (_, row) => row);
const formatHeading = ({name, unit}) => unit ? `${name} (${unit})` : name;

function formatValue({values, decimals}, row) {
  if (decimals === null) return values[row];
  return Number.isFinite(values[row]) ? values[row].toFixed(decimals) : "";
}

/** Return a line for each of the columns `names` that `table` has and that is not empty in `row`. */
function describeRow(table, names, row) {
  const columns = names.map(name => table.columns.get(name)).filter(column => column && formatValue(column, row));
  return columns.map(column => `${column.name}: ${formatValue(column, row)} ${column.unit}`.trim());
}

/** Quote `text` for CSV. An apostrophe precedes text that a spreadsheet would evaluate as a formula. */
function quoteCsvText(text) {
  const isFormula = /^\s*[=+\-@]|^[\t\r]/.test(text) && !/^[+-]?\d+(\.\d+)?$/.test(text);
  return `"${isFormula ? "'" : ""}${text.replaceAll('"', '""')}"`;
}

/** Download every column of `rows`. The byte order mark makes spreadsheets read UTF-8. */
function downloadCsv(table, rows, fileName) {
  const columns = [...table.columns.values()];
  const formatCell = (column, row) => column.decimals === null ? quoteCsvText(column.values[row]) : formatValue(column, row);
  const lines = rows.map(row => columns.map(column => formatCell(column, row)).join(","));
  const header = columns.map(column => quoteCsvText(column.name)).join(",");
  downloadBlob(new Blob(["\uFEFF", [header, ...lines, ""].join("\r\n")], {type: "text/csv"}), fileName);
}
