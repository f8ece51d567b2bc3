"""One synthetic table is read identically from every supported format."""

import gzip
import io
import json
import subprocess
import sys

import h5py
import numpy as np
import openpyxl
import pandas as pd
import pytest
from astropy import units as u
from astropy.coordinates import SkyCoord
from astropy.io import fits, votable
from astropy.table import MaskedColumn, QTable, Table
from catalog_cases import BODY, CSV, HEADER, IDS, ROWS, format_vizier_table, make_zip_archive
from numpy.testing import assert_allclose

from clusterfit.catalog.formats import delimited
from clusterfit.catalog.reading import read_catalog
from clusterfit.errors import InputError


def make_table():
    table = Table.read(CSV, format="ascii.csv", fill_values=[("null", "0")])
    for name in table.colnames[1:]:
        table[name].unit = "mag" if "mag" in name else "deg"
    return table


def assert_expected_catalog(catalog):
    assert list(catalog.ids) == IDS
    assert list(catalog.rows) == [0, 1, 2]
    assert list(catalog.photometry) == ["J", "Ks"]
    assert_allclose(catalog.photometry["J"].values, [11.25, 12.5, 13.75])
    assert_allclose(catalog.photometry["J"].errors, [0.02, 0.04, 0.06])
    assert_allclose(catalog.photometry["Ks"].values, [10.5, np.nan, 12.75])
    assert_allclose([catalog.ra, catalog.dec], [[10.5, 10.75, 11.25], [-0.25, 0.5, 1.5]])
    assert catalog.dropped == {"Ks: missing": 1}


TEXT_VARIANTS = {
    "commas": CSV,
    "tabs": CSV.replace(",", "\t"),
    "spaces": CSV.replace(",", "   "),
    "padded": CSV.replace(",", " , "),
    "decimal commas": CSV.replace(",", ";").replace(".", ","),
    "VizieR tabs": format_vizier_table("\t"),
    "VizieR semicolons": format_vizier_table(";"),
    "VizieR pipes": format_vizier_table("|"),
    "Markdown": "".join(f"|{row}|\n" for row in [HEADER, "---," * 6 + "---", *ROWS]).replace(",", "|"),
    "Windows": "\ufeff" + CSV.replace("\n", "\r\n"),
    "upper case": CSV.upper(),
    "lower case": CSV.lower(),
    "quoted": "".join('"' + row.replace(",", '","') + '"\n' for row in [HEADER, *ROWS]),
    "title": f"Stars of 2020,,,,,,\n\n{CSV}",
    "empty rows": CSV.replace("\n", "\n,,,,,,\n\n"),
    "trailing separator": f"{HEADER}\n" + BODY.replace("\n", ",\n"),
    "no last newline": CSV.rstrip(),
    "commented header": f"# made up\n# {CSV}".replace(",", " "),
    "comment that lists more": f"# Simulated,G,BP,RP,J,H,Ks\n{CSV}",
    "header again": f"{HEADER}\n{ROWS[0]}\n{HEADER}\n{ROWS[1]}\n{ROWS[2]}\n",
    "units in names": HEADER.replace("Jmag", "Jmag [mag]").replace("ra", "RA (deg)") + f"\n{BODY}",
    "units row": f"{HEADER}\n,-,-,m,m,m,m\n{BODY}",
    "units in cells": CSV.replace("11.25,0.02", "11.25 m,0.02").replace("12.5,", "12.5 mag,"),
    "ids with a point": CSV.replace(",10.5,-", ".0,10.5,-"),
    "typeset minus": CSV.replace("-", "−"),
    "Latin-1 comment": f"# étoiles\n{CSV}".encode("latin-1"),
    "stray NUL": f"# made\0up\n{CSV}",
    "gzip": gzip.compress(CSV.encode(), mtime=0),
}


@pytest.mark.parametrize("variant", TEXT_VARIANTS)
def test_text_variants_give_same_catalog(read_text, variant):
    assert_expected_catalog(read_text(TEXT_VARIANTS[variant]))


@pytest.mark.parametrize("is_compressed", [False, True])
@pytest.mark.parametrize("file_format", ["ascii.ecsv", "ascii.ipac", "votable", "fits", "parquet"])
def test_astropy_format_is_detected_from_content(tmp_path, file_format, is_compressed):
    path = tmp_path / "download"
    make_table().write(path, format=file_format)
    if is_compressed:
        path.write_bytes(gzip.compress(path.read_bytes(), mtime=0))
    assert_expected_catalog(read_catalog(path))


def test_mrt_split_positions_and_limits_are_parsed(read_text):
    ruler = "-" * 70
    catalog = read_text(f"""Title: Made up
{"=" * 70}
Byte-by-byte Description of file: stars.txt
{ruler}
   Bytes Format Units  Label  Explanations
{ruler}
   1-  2 I2     h      RAh    Hours
   4-  5 I2     min    RAm    Minutes
   7- 10 F4.1   s      RAs    Seconds
      12 A1     ---    DE-    Sign
  13- 14 I2     deg    DEd    Degrees
  16- 17 I2     arcmin DEm    Minutes
  19- 20 I2     arcsec DEs    Seconds
      22 A1     ---    l_Vmag Limit flag
  23- 27 F5.2   mag    Vmag   ? Magnitude
{ruler}
06 30 36.0 -00 30 00  12.50
06 00 00.0 +01 15 36 >19.00
""")
    assert_allclose([catalog.ra, catalog.dec], [[97.65, 90], [-0.5, 1.26]])
    assert_allclose(catalog.photometry["V"].values, [12.5, np.nan])
    assert catalog.dropped == {"V: upper limit": 1}


def test_vizier_plain_text_is_parsed(read_text):
    text = """#Title: made up
#---Details of Columns:
    _RAJ2000 ("h:m:s") (A10)  Right ascension (FK5) [ucd=pos.eq.ra]
    _DEJ2000 ("d:m:s") (A9)   Declination (FK5) [ucd=pos.eq.dec]
    Bmag (mag)         (F5.2) ? B magnitude
    Vmag (mag)         (F5.2) V magnitude
    Pmb                (I3)   Membership probability
---------- --------- ----- ----- ---
_RAJ2000   _DEJ2000  Bmag  Vmag
("h:m:s")  ("d:m:s") (mag) (mag) Pmb
---------- --------- ----- ----- ---
06 30 36.0 -00 30 36       12.50  95
06 30 36.0 +20 30 36 14.25 13.50

#END#
"""
    catalog = read_text(text)
    assert_allclose([catalog.ra, catalog.dec], [[97.65, 97.65], [-0.51, 20.51]])
    assert_allclose([catalog.photometry["B"].values, catalog.membership], [[np.nan, 14.25], [0.95, np.nan]])
    with pytest.raises(InputError, match="contains 2 tables"):
        read_text(text * 2)


def test_base9_negative_error_disables_value(read_text):
    catalog = read_text(
        "id G J_2M sigG sigJ_2M mass1 massRatio stage CMprior useDBI\n"
        "1 12.5 11.5 0.01 0.02 1.1 0.0 1 0.9 1\n"
        "2 13.5 99.9 0.01 -9.9 1.1 0.0 1 0.5 1\n"
        "3 14.5 13.5 0.01 -9.9 1.1 0.0 1 0.1 1\n"
    )
    assert catalog.dropped == {"J: missing": 1, "J: switched off by a negative error": 1}
    assert_allclose(catalog.membership, [0.9, 0.5, 0.1])


def test_in_memory_tables_are_read():
    assert_expected_catalog(read_catalog(make_table()))
    assert_expected_catalog(read_catalog(QTable(make_table())))
    assert_expected_catalog(read_catalog(make_table().to_pandas().set_index("source_id")))
    table = make_table()
    table["coord"] = SkyCoord(table["ra"], table["dec"])
    del table["ra", "dec"]
    table["Hmag"] = np.full((3, 2), 12.5)  # an array column is ignored
    catalog = read_catalog(table)
    assert_expected_catalog(catalog)
    assert read_catalog(catalog) is catalog
    with pytest.raises(InputError, match="already read"):
        read_catalog(catalog, select={"a": "b"})
    with pytest.raises(InputError, match="not list"):
        read_catalog([1, 2])


@pytest.mark.parametrize("file_format", ["ascii.ecsv", "fits", "votable", "parquet"])
def test_units_are_converted(tmp_path, file_format):
    table = make_table()
    table["ra"] = table["ra"].to(u.rad)
    table["e_Jmag"] = MaskedColumn([20.0, 40, 60], unit="mmag" if file_format != "fits" else "mag")
    if file_format == "fits":  # its standard has no mmag
        table["e_Jmag"] /= 1000
    table["parallax"] = [0.001, 0.002, 0.003] * u.arcsec
    table.write(tmp_path / "stars", format=file_format)
    catalog = read_catalog(tmp_path / "stars")
    assert_expected_catalog(catalog)
    assert_allclose(catalog.parallax.values, [1, 2, 3])


def test_tables_with_same_columns_are_concatenated(read_text):
    def serialize_fits(*tables):
        file = io.BytesIO()
        fits.HDUList([fits.PrimaryHDU(), *map(fits.table_to_hdu, tables)]).writeto(file)
        return file.getvalue()

    assert_expected_catalog(
        read_text(serialize_fits(Table({"I": [12], "II": [41]}), make_table()[:1], make_table()[1:]))
    )
    with pytest.raises(InputError, match="2 tables with different columns"):
        read_text(serialize_fits(make_table(), Table({"Vmag": [12.5]})))


def test_archive_overflow_adds_note(read_text):
    document, file = votable.from_table(make_table()), io.BytesIO()
    document.resources[0].infos.append(votable.tree.Info(name="QUERY_STATUS", value="OVERFLOW"))
    document.to_xml(file)
    for content in (file.getvalue(), CSV + "#INFO QUERY_STATUS=OVERFLOW\n"):
        assert "truncated this table" in read_text(content).notes[0]


def test_skipped_rows_add_note(read_text):
    catalog = read_text(f"{HEADER}\n#{ROWS[0]}\n{BODY}Total,1,2,3,4,5,6\n")
    assert_expected_catalog(catalog)
    assert catalog.notes == ["Skipped 2 rows that are commented out or hold totals, from line 2."]


def test_chunked_reading_preserves_multiline_cells_and_row_numbers(read_text, monkeypatch):
    monkeypatch.setattr(delimited, "_CHUNK_SIZE", 10)
    assert_expected_catalog(read_text(f"{HEADER},remark\n" + BODY.replace("\n", ',"two\nlines"\n')))
    with pytest.raises(InputError, match="'bright' in column Jmag, data row 3"):
        read_text(CSV.replace("13.75", "bright"))


def test_zip_archive_ignores_readme_and_hidden_files(read_text):
    assert_expected_catalog(
        read_text(make_zip_archive({"my/stars.csv": CSV, "__MACOSX/my/._stars.csv": "", "my/README.txt": "Hello"}))
    )


def test_workbook_sheet_with_photometry_is_selected(tmp_path):
    def write_workbook(**sheets):
        with pd.ExcelWriter(tmp_path / "stars.xlsx") as workbook:
            for name, rows in sheets.items():
                pd.DataFrame(rows).to_excel(workbook, sheet_name=name, header=False, index=False, startcol=1)
        return tmp_path / "stars.xlsx"

    table = make_table().to_pandas().astype({"source_id": str})
    rows = [["Our stars, 2020", *[None] * 6], [None] * 7, list(table.columns), *table.to_numpy().tolist()]
    assert_expected_catalog(read_catalog(write_workbook(About=[["Observed in May"]], Stars=rows)))
    with pytest.raises(InputError, match=r"2 sheets \(North, South\)"):
        read_catalog(write_workbook(North=rows, South=rows))


def test_hdf5_table_is_read_and_image_is_rejected(tmp_path):
    table = make_table()
    table["ra"] = table["ra"].to(u.rad)
    table.write(tmp_path / "stars.h5", path="cluster/stars", serialize_meta=True)
    assert_expected_catalog(read_catalog(tmp_path / "stars.h5"))
    with h5py.File(tmp_path / "image.h5", "w") as file:
        file["pixels"] = np.ones((2, 2))
    with pytest.raises(InputError, match="HDF5, but not a table"):
        read_catalog(tmp_path / "image.h5")


@pytest.mark.parametrize("file_format", ["ascii.latex", "ascii.aastex"])
def test_astropy_latex_is_parsed(tmp_path, file_format):
    make_table().write(tmp_path / "stars.tex", format=file_format)
    assert_expected_catalog(read_catalog(tmp_path / "stars.tex"))


def test_latex_markup_is_removed(read_text):
    catalog = read_text(r"""\begin{table}
\caption{Made up}
\begin{tabular}{lccc}
\toprule
Star & $K_\mathrm{s}$ & $\sigma_{K}$ & $J-K_{\rm s}$ \\
 & (mag) & (mag) & (mag) \\
\midrule
1 & 12.5 & 0.02 & $-$0.10 \\
2 & 13.5 & 0.03 & \ldots \\
\bottomrule
\end{tabular}
\end{table}
""")
    photometry = catalog.photometry
    assert_allclose(
        [photometry["Ks"].values, photometry["Ks"].errors, photometry["J-Ks"].values],
        [[12.5, 13.5], [0.02, 0.03], [-0.1, np.nan]],
    )


def test_cds_table_is_read_with_its_readme(tmp_path):
    ruler = "-" * 70
    files = {
        "table2.dat": "12.50 20\n13.50\n14.50 40\n",
        "ReadMe": f"""Made up
File Summary:

Byte-by-byte Description of file: table[12].dat
{ruler}
   Bytes Format Units  Label  Explanations
{ruler}
   1-  5 F5.2   mag    Vmag   Magnitude
   7-  8 I2     mmag   e_Vmag ? Its error
{ruler}
""",
    }
    for name, text in (files | {"other.csv": CSV}).items():
        (tmp_path / name).write_text(text)
    (tmp_path / "table1.dat.gz").write_bytes(gzip.compress(files["table2.dat"].encode()))
    (tmp_path / "both.zip").write_bytes(make_zip_archive(files))
    for name in ("table2.dat", "table1.dat.gz", "both.zip"):
        measurement = read_catalog(tmp_path / name).photometry["V"]
        assert_allclose([measurement.values, measurement.errors], [[12.5, 13.5, 14.5], [0.02, 0.03, 0.04]])
    assert_expected_catalog(read_catalog(tmp_path / "other.csv"))
    with pytest.raises(InputError, match="is a CDS ReadMe"):
        read_catalog(tmp_path / "ReadMe")


@pytest.mark.parametrize(
    ("header", "rows", "has_note"),
    [("#Name: II/246/out", 50, True), ("#VizieR", 51, False), ("#Ours", 50, False)],
)
def test_vizier_default_row_count_adds_truncation_note(read_text, header, rows, has_note):
    catalog = read_text(f"{header}\nJmag\n" + "".join(f"12.{row}\n" for row in range(10, 10 + rows)))
    assert any("may be truncated" in note for note in catalog.notes) == has_note


def test_text_tables_do_not_import_astropy(tmp_path):
    make_table().write(tmp_path / "stars.ecsv")
    code = (
        "import sys; from clusterfit.catalog.reading import read_catalog; "
        "print(len(read_catalog(sys.argv[1])), 'astropy' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path / "stars.ecsv"]).split() == [
        b"3",
        b"False",
    ]


def test_gaia_archive_json_is_read(read_text):
    table = make_table()
    table["ra"] = table["ra"].to(u.rad)
    metadata = [{"name": column.name, "unit": column.unit and str(column.unit)} for column in table.itercols()]
    rows = list(zip(*(column.tolist() for column in table.itercols()), strict=True))
    assert_expected_catalog(read_text(json.dumps({"metadata": metadata, "data": rows})))
    with pytest.raises(InputError, match="row without 7 values"):
        read_text(json.dumps({"metadata": metadata, "data": [[1, 2]]}))


@pytest.mark.parametrize("unit", [u.arcsec, u.arcmin, u.uas])
def test_latex_units_are_converted(tmp_path, unit):
    table = make_table()
    table["ra"] = table["ra"].to(u.hourangle)
    table["parallax"], table["pmra"] = ([1, 2, 3] * u.mas).to(unit), ([1, 2, 3] * u.mas).to(unit) / u.yr
    table.write(tmp_path / "stars.tex")
    assert_expected_catalog(catalog := read_catalog(tmp_path / "stars.tex"))
    assert_allclose([catalog.parallax.values, catalog.pmra.values], [[1, 2, 3]] * 2)


@pytest.mark.parametrize("caption", [None, "Stars in $J$ and $K$"])
def test_pandas_longtable_is_read(read_text, caption):
    frame = make_table().to_pandas()
    text = frame.to_latex(index=False, longtable=True, escape=True, na_rep=r"$\cdots$", caption=caption)
    assert_expected_catalog(read_text(text))


def write_workbook_cells(path, cells):
    """Write the synthetic table, with `cells` by coordinate."""
    workbook = openpyxl.Workbook()
    for row in [HEADER, *ROWS]:
        workbook.active.append(row.split(","))
    for coordinate, value in cells.items():
        workbook.active[coordinate] = value
    workbook.save(path)
    return path


@pytest.mark.parametrize("coordinate", ["XFD1048576", "XFD2"])
def test_far_workbook_cell_is_skipped_with_note(tmp_path, coordinate):
    assert_expected_catalog(catalog := read_catalog(write_workbook_cells(tmp_path / "a.xlsx", {coordinate: "x"})))
    assert catalog.notes == ["Skipped isolated cells to the right of the table: 'x'."]


def test_formula_without_saved_value_is_rejected_only_in_used_column(tmp_path):
    assert_expected_catalog(read_catalog(write_workbook_cells(tmp_path / "a.xlsx", {"H1": "sum", "H2": "=1+2"})))
    with pytest.raises(InputError, match="cell D3 has a formula with no saved value"):
        read_catalog(write_workbook_cells(tmp_path / "a.xlsx", {"D3": "=12+0.5"}))


def test_ids_that_spreadsheet_rounded_add_note(tmp_path, read_text):
    numeric = read_catalog(write_workbook_cells(tmp_path / "a.xlsx", {f"A{i}": i * 10**18 + 1 for i in (2, 3, 4)}))
    assert numeric.ids[0] == "2.000000000000000e+18"
    exported = read_text("source_id,Vmag\n2927009736809610000,12.5\n2927009461931720000,13.5\n")
    assert all("have lost digits" in " ".join(catalog.notes) for catalog in (numeric, exported))
