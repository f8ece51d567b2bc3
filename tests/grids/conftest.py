import importlib
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def validate_grid():
    """Import scripts/validate_grid.py, whose distance metric the docs quote."""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).resolve().parents[2] / "scripts")
        return importlib.import_module("validate_grid")
