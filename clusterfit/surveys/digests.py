"""Short content digests, which detect changed inputs."""

import hashlib
import json
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from clusterfit.errors import InputError

_DESCRIPTIVE_FIELDS = ("source", "notes", "origin")  # of a Catalog; they do not affect a fit


def hash_values(*values: Any) -> str:
    """Hash JSON values, arrays and Catalogs. A pickle's hash would also depend on which objects are shared."""
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=_to_json).encode()).hexdigest()[:20]


def hash_files(source: str | Path) -> str:
    """Hash the content of a file, or of the visible files under a directory, but not their paths."""
    path, digests = Path(source).expanduser(), []
    try:
        for member in path.rglob("[!.]*") if path.is_dir() else [path]:
            if member.is_file():
                with member.open("rb") as file:
                    digests.append(hashlib.file_digest(file, "sha256").hexdigest())
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}. Check its permissions.") from error
    return hash_values(sorted(digests))


def _to_json(value: Any) -> Any:
    if is_dataclass(value):
        return {name: field for name, field in vars(value).items() if name not in _DESCRIPTIVE_FIELDS}
    return hashlib.sha256(np.asarray(value).tobytes()).hexdigest()
