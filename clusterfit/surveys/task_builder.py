"""Build each target's task, and the provenance that records the inputs of its result."""

import json
import pickle
from functools import lru_cache
from pathlib import Path
from typing import Any

from clusterfit.bundled import BUNDLED_GRIDS
from clusterfit.catalog.catalog import Catalog
from clusterfit.catalog.reading import read_catalog
from clusterfit.grids.loading import load_grid
from clusterfit.photometry.filters import get_registered_passbands
from clusterfit.settings import Settings
from clusterfit.surveys.digests import hash_files, hash_values
from clusterfit.surveys.inputs import SurveyTarget
from clusterfit.surveys.tasks import VERSION, Task

Provenance = dict[str, Any]  # saved as "survey" in a cluster's summary.json

_CHANGE_DESCRIPTIONS = {
    "settings": "other settings",
    "data": "other data",
    "control_field": "another control field",
    "measured": "other measured stars",
    "grid": "another grid",
    "filters": "another filter curve",
    "version": "another version of clusterfit",
}
# These options are hashed by the content of their files, so that moving a file changes nothing.
_CONTENT_OPTIONS = ("catalog", "select", "control_field", "measured", "grid", "filters")


class TaskBuilder:
    """Builds tasks, and caches the grids, control fields and file digests that targets share."""

    def __init__(self, plots: bool, timeout_s: float) -> None:
        self.plots, self.timeout_s = plots, timeout_s
        self._grid_cache = lru_cache(maxsize=8)(lambda name, _user_bands: _serialize_grid(name))
        self._control_field_cache = lru_cache(maxsize=2)(_read_control_field)
        self._digest_cache = lru_cache(maxsize=8)(lambda path, _mtime_ns: hash_files(path))

    def check_common_inputs(self, settings: Settings) -> None:
        """Read the survey's grid and control field, so that a bad one raises one InputError, not one per row."""
        self._get_grid(settings.grid)
        self._get_control_field(settings)

    def build_task(self, target: SurveyTarget) -> tuple[Task, bytes, Provenance]:
        """Read the catalog of `target`, and return its task, its pickled grid and its provenance."""
        settings, provenance, catalog = target.settings, self._build_provenance(target), target.load_catalog()
        if target.groups is not None:
            provenance["rows"] = hash_values(catalog)
        passbands = get_registered_passbands()
        inputs = pickle.dumps((catalog, settings, self._get_control_field(settings)[0], passbands))
        task = Task(target.name, inputs, provenance["grid"], self.plots, self.timeout_s, hash_values(passbands))
        return task, self._get_grid(settings.grid)[0], provenance

    def list_changes(self, saved: Provenance, target: SurveyTarget) -> list[str]:
        """Describe the inputs that differ from `saved`. The target's rows are hashed only if its table changed."""
        if saved.get("version") != VERSION:  # its digests cover other fields, so they cannot be compared
            return [_CHANGE_DESCRIPTIONS["version"]]
        current = self._build_provenance(target)
        changed = [key for key in _CHANGE_DESCRIPTIONS if current[key] is None or current[key] != saved.get(key)]
        if "data" in changed and "rows" in saved and saved["rows"] == hash_values(target.load_catalog()):
            changed.remove("data")
        return [_CHANGE_DESCRIPTIONS[key] for key in changed]

    def _get_grid(self, name: str) -> tuple[bytes, str]:
        """Cache by the registered bands too: a grid's columns are read only as bands, and a manifest can add some."""
        return self._grid_cache(name, tuple(get_registered_passbands()))

    def _get_control_field(self, settings: Settings) -> tuple[Catalog | None, str]:
        if settings.control_field is None:
            return None, ""
        return self._control_field_cache(settings.control_field, json.dumps(settings.reader_options))

    def _hash_file(self, file: str | None) -> str:
        path = Path(str(file))
        return self._digest_cache(path, path.exists() and path.stat().st_mtime_ns)

    def _build_provenance(self, target: SurveyTarget) -> Provenance:
        settings = target.settings
        file_digest = self._hash_file(settings.catalog) if target.groups is None else target.table_digest
        return {
            "settings": hash_values({k: value for k, value in vars(settings).items() if k not in _CONTENT_OPTIONS}),
            "data": file_digest and hash_values(file_digest, settings.select),
            "control_field": self._get_control_field(settings)[1],
            "measured": self._hash_file(settings.measured) if settings.measured else "",
            "grid": self._get_grid(settings.grid)[1],
            "filters": hash_values({name: self._hash_file(path) for name, path in settings.filters.items()}),
            "version": VERSION,
            "plots": self.plots,
            "timeout": self.timeout_s,
        }


def _serialize_grid(name: str) -> tuple[bytes, str]:
    """Return the pickled grid and its digest. Every worker has the bundled grids, so only their names are sent."""
    if name in BUNDLED_GRIDS:
        return pickle.dumps(name), hash_files(BUNDLED_GRIDS[name].path)
    return pickle.dumps(load_grid(name)), hash_files(name)


def _read_control_field(path: str, reader_options_json: str) -> tuple[Catalog, str]:
    """Return the catalog and its digest. The options are serialized, because a cache key must be hashable."""
    return read_catalog(path, **json.loads(reader_options_json)), hash_files(path)
