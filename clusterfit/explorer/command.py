"""Write the command, or the Python call, that repeats a fit."""

import os
import shlex
import subprocess
from collections.abc import Iterator, Mapping
from typing import Any

from clusterfit.settings import Settings, derive_cluster_name

# The options that are repeated for each entry of a setting
_REPEATED_OPTIONS = {"columns": "column", "priors": "prior", "limits": "limit", "filters": "filter", "masks": "mask"}


def format_fit_command(settings: Mapping[str, Any], name: str) -> str:
    """Format the shell command for `settings`, as summary.json has them, or a Python call if they name no file."""
    defaults = Settings().as_dict()
    options = {key: value for key, value in settings.items() if value != defaults.get(key)}
    if settings.get("select") or name != derive_cluster_name(settings.get("catalog")):
        options["name"] = name
    if not (catalog := options.pop("catalog", None)):
        return f"clusterfit.fit(table{''.join(f', {key}={value!r}' for key, value in options.items())})"
    arguments = ["clusterfit", "fit", catalog, *(part for item in options.items() for part in _format_option(*item))]
    return subprocess.list2cmdline(arguments) if os.name == "nt" else shlex.join(arguments)


def _format_option(key: str, value: Any) -> Iterator[str]:
    option = _REPEATED_OPTIONS.get(key, key).replace("_", "-")
    if key == "kind":
        yield f"--{value}"
    elif isinstance(value, bool):
        yield f"--{option}" if value else f"--no-{option}"
    elif isinstance(value, Mapping):
        for name, entry in value.items():
            yield from (f"--{option}", f"{name}={_join_values(entry)}")
    else:
        for entry in value if key in _REPEATED_OPTIONS else [value]:
            yield from (f"--{option}", _join_values(entry))


def _join_values(value: Any) -> str:
    return ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
