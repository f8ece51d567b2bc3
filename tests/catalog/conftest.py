import pytest

from clusterfit.catalog.reading import read_catalog


@pytest.fixture(scope="session")
def read_text(tmp_path_factory):
    """Return a function that writes text or bytes to a file, and reads it as a catalog."""
    path = tmp_path_factory.mktemp("catalog") / "stars.txt"

    def write_and_read(text, **options):
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return read_catalog(path, **options)

    return write_and_read
