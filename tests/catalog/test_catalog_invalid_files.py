"""Invalid files raise an InputError that states the cause."""

import bz2
import gzip
import io
import lzma
import pickle

import h5py
import numpy as np
import pandas as pd
import pytest
from astropy.table import Table
from catalog_cases import CSV, HEADER, ROWS, format_vizier_table, make_zip_archive

from clusterfit.catalog import limits, raw_table
from clusterfit.catalog.reading import read_catalog
from clusterfit.errors import InputError


def capture_bytes(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no data rows"),
        (HEADER, "no data rows"),
        ("# %ECSV 1.0\n# ---\n# datatype: []\n", "no data rows"),
        (CSV[:-15], "line 4 has 5 fields"),
        (CSV.replace("12.5", "about 12.5"), "'about 12.5' in column Jmag, data row 2"),
        ("J,Ks\n12.1±0.1,11.5\n13.1±0.1,12.5\n", "'12.1±0.1' in column J"),
        ("j_m,k_m\n12.1:,11.5\n13.1:,12.5\n", "'12.1:' in column j_m"),
        ("Jmag,e_Jmag\n12.1,(0.1)\n13.1,(0.2)\n", r"'\(0.1\)' in column e_Jmag"),
        ("J,Ks\n12,1,11,5\n13,1,12,5\n", "has 2 names, but the rows have 4 fields"),
        ("ra dec V\n06 08 59.5 +24 80 00 12.1\n", "has 3 names, but the rows have 7 fields"),
        ('J,Ks,remark\n12.1,11.5,"open\n13.1,12.5,x\n', "line 2 is never closed"),
        ("J,Ks\n12.1,11.5\n#Ks,J\n12.5,13.1\n", "another table starts near line 3"),
        (format_vizier_table(";") + format_vizier_table(";").replace("Jmag", "Vmag"), "another table"),
        ("<!DOCTYPE html><html>Sign in</html>", "web page"),
        (CSV.encode("utf-16"), "UTF-16"),
        (make_zip_archive({"a.csv": CSV, "b.csv": CSV}), r"zip archive of 2 files \(a.csv, b.csv\)"),
        (make_zip_archive({"mimetype": "spreadsheet", "content.xml": ""}), "OpenDocument"),
        (make_zip_archive({"word/document.xml": ""}), "Word"),
        (bz2.compress(CSV.encode()), "bzip2"),
        (lzma.compress(CSV.encode()), "xz"),
        (pickle.dumps(ROWS), "pickle"),
        (capture_bytes(lambda file: np.save(file, [1.5])), "NumPy"),
        (capture_bytes(lambda file: np.savez(file, J=[1.5])), "NumPy"),
        (capture_bytes(pd.DataFrame({"J": [12.5]}).to_feather), "Feather"),
        (pd.DataFrame({"J": [12.5]}).to_json(orient="records"), "JSON"),
        ("%PDF-1.5\n", "PDF"),
        ('<?xml version="1.0"?><stars/>', "not a VOTable"),
        (bytes(100), "unknown binary format"),
        (gzip.compress(CSV.encode(), mtime=0)[:-20], "corrupt or truncated"),
        (b"PAR1 and no more", "corrupt or truncated"),
        ("<VOTABLE><RESOURCE><TABLE>", "corrupt or truncated"),
        ("# %ECSV 1.0\n# ---\n# datatype:\n# - {name: J}\nKs\n12.5\n", "ECSV header declares"),
    ],
    ids=lambda value: repr(value)[:25],
)
def test_invalid_file_is_rejected_with_cause(read_text, text, message):
    with pytest.raises(InputError, match=message) as error:
        read_text(text)
    assert "stars.txt" in str(error.value)


@pytest.mark.parametrize("file_format", ["fits", "parquet", "votable"])
def test_truncated_binary_file_is_rejected(tmp_path, read_text, file_format):
    Table({"Jmag": np.linspace(8, 16, 2000)}).write(tmp_path / "complete", format=file_format)
    content = (tmp_path / "complete").read_bytes()
    with pytest.raises(InputError, match="truncated"):
        read_text(content[: len(content) * 2 // 3])


def test_votable_with_external_stream_is_rejected(tmp_path, read_text):
    (tmp_path / "data").write_bytes(bytes(8))
    with pytest.raises(InputError, match="only links to its data"):
        read_text(
            '<VOTABLE><RESOURCE><TABLE><FIELD name="Jmag" datatype="double"/><DATA><BINARY>'
            f'<STREAM href="{(tmp_path / "data").as_uri()}"/></BINARY></DATA></TABLE></RESOURCE></VOTABLE>'
        )


def test_missing_path_and_directory_are_rejected(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        read_catalog(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="not a file"):
        read_catalog(tmp_path)


def test_hdf5_row_limit_is_checked_before_loading(tmp_path, monkeypatch):
    with h5py.File(tmp_path / "stars.h5", "w") as file:
        file.create_dataset("stars", (limits.MAX_ROWS + 1,), [("Jmag", "f8")], chunks=True)
    monkeypatch.delattr(Table, "read")
    with pytest.raises(InputError, match="exceeds the limit of 10,000,000 rows"):
        read_catalog(tmp_path / "stars.h5")


def test_size_limits_are_enforced(tmp_path, read_text, monkeypatch):
    for text, unit in [
        ("J" * (limits.MAX_LINE_LENGTH + 1), "characters in a line"),
        ("a," * (limits.MAX_COLUMNS + 1), "columns"),
        ("#\n" * (limits.MAX_HEADER_LINES + 1), "lines above the data"),
        (gzip.compress(b"1" * 2**20, mtime=0) * 70, "times its compressed size"),
    ]:
        with pytest.raises(InputError, match=f"exceeds the limit of .* {unit}"):
            read_text(text)
    monkeypatch.setattr(raw_table, "MAX_ROWS", 2)
    with pytest.raises(InputError, match="limit of 2 rows"):
        read_catalog(pd.DataFrame({"J": [11.5, 12.5, 13.5]}))
    monkeypatch.setattr(limits, "MAX_BYTES_IN_MEMORY", 10)
    with pytest.raises(InputError, match="limit of 10 bytes for this format"):
        read_text("<VOTABLE></VOTABLE>")
    monkeypatch.setattr(limits, "MAX_BYTES", 10)
    with pytest.raises(InputError, match=r"limit of 10 bytes\."):
        read_text(CSV)


def test_declared_size_is_checked_before_loading(tmp_path, read_text, monkeypatch):
    with pytest.raises(InputError, match="limit of 10,000,000 rows"):
        read_text('<VOTABLE><RESOURCE><TABLE nrows="10000001"><FIELD name="J" datatype="float"/></TABLE></RESOURCE>')
    with h5py.File(tmp_path / "wide.h5", "w") as file:
        file.create_dataset("stars", (10**6,), [("Jmag", "f8"), ("remark", "S2000")], chunks=True)
    monkeypatch.delattr(Table, "read")
    with pytest.raises(InputError, match="limit of 1,000,000,000 bytes, unpacked"):
        read_catalog(tmp_path / "wide.h5")
    pd.DataFrame({"J": np.full(500, 12.5)}).to_excel(tmp_path / "stars.xlsx")
    monkeypatch.setattr(limits, "MAX_BYTES_IN_MEMORY", (tmp_path / "stars.xlsx").stat().st_size)
    with pytest.raises(InputError, match="bytes, unpacked"):
        read_catalog(tmp_path / "stars.xlsx")
