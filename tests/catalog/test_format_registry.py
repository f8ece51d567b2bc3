"""The file format registry is the only definition of the supported formats."""

import pandas as pd

from clusterfit.catalog.formats import registry
from clusterfit.catalog.formats.in_memory import from_pandas


def test_registered_format_is_detected_and_read(read_text, monkeypatch):
    def read_magnitude_list(file):
        return from_pandas(file.source, pd.DataFrame({"Jmag": file.read_lines()[1:]}))

    file_format = registry.FileFormat(lambda file: file.prefix.startswith(b"MAGLIST"), read_magnitude_list)
    monkeypatch.setattr(registry, "FILE_FORMATS", (file_format, *registry.FILE_FORMATS))
    assert list(read_text("MAGLIST\n12.5\n13.5\n").photometry["J"].values) == [12.5, 13.5]
