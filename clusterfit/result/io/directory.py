"""Replace the result in a directory atomically, without touching files that clusterfit did not write.

New files are written to a hidden staging directory. Renaming that directory commits them; they are then moved
to their destinations, summary.json last. The next reader or writer completes an interrupted move.
A file is "managed" if the directory's summary.json lists it.
"""

import json
import os
import re
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from filelock import FileLock

from clusterfit.errors import InputError

SUMMARY_FILE, LOCK_FILE = "summary.json", ".clusterfit-lock"
_STAGING, _COMMITTED = ".clusterfit-writing", ".clusterfit-committed"
_SUMMARY_PREFIX = b'{"format":0,"clusterfit":'  # of every summary, without whitespace and with 0 for the format
_EDITABLE_SUFFIXES = (".toml", ".tex", ".md", ".mrt")  # users may shorten these, so their sizes are not recorded


def read_managed_summary(directory: Path) -> dict[str, Any]:
    """Return the content of summary.json in `directory` if clusterfit wrote it, or else an empty dict."""
    try:
        summary = json.loads((directory / SUMMARY_FILE).read_bytes())
        return summary if isinstance(summary["files"], list) and "clusterfit" in summary else {}
    except OSError, ValueError, KeyError, TypeError:
        return {}


def list_managed_files(directory: Path) -> set[str]:
    """Return the names of the files that clusterfit wrote in `directory`, including summary.json."""
    summary = read_managed_summary(directory)
    return {SUMMARY_FILE, *(Path(str(name)).name for name in summary["files"])} if summary else set()


def has_complete_files(directory: Path, summary: Mapping[str, Any]) -> bool:
    """Return whether every file that `summary` lists exists and is not truncated, as by an interrupted copy."""
    try:
        sizes = summary.get("sizes", {})
        return all((directory / name).stat().st_size >= sizes.get(name, 0) for name in summary["files"])
    except OSError:
        return False


def repair_truncated_summary(directory: Path, names: Iterable[str], result_type: str = "fit") -> None:
    """Replace a truncated summary.json with one that only lists `names`, so that they can be overwritten."""
    path = directory / SUMMARY_FILE
    try:
        content = path.read_bytes()
        json.loads(content)
    except OSError:
        return
    except ValueError:
        prefix = re.sub(rb"\d+", b"0", re.sub(rb"[\s\0]", b"", content[:100]))[: len(_SUMMARY_PREFIX)]
        if _SUMMARY_PREFIX.startswith(prefix) and os.access(path, os.W_OK):
            existing = [name for name in names if (directory / name).exists()]
            path.write_text(json.dumps({"clusterfit": "", "holds": result_type, "files": existing}))


def create_save_error(directory: Path, cause: str | None) -> InputError:
    """Create the error for an output directory that cannot be written."""
    return InputError(f"Cannot save in {directory}: {cause}. Choose another --out.")


def check_directory(directory: Path, names: Iterable[str], result_type: str = "fit") -> None:
    """Check that a result can be saved in `directory`.

    Parameters
    ----------
    directory : Path
        The output directory, which need not exist.
    names : iterable of str
        The files to be written, besides summary.json.
    result_type : {"fit", "survey", "comparison"}
        The type of the new result, as in the summary's key `holds`.

    Raises
    ------
    InputError
        If `directory` is not writable, holds another type of result, or has an unmanaged file among `names`.
    """
    nearest = next(path for path in (directory, *directory.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise create_save_error(directory, f"{nearest} is not a writable directory")
    if (summary := read_managed_summary(directory)) and (saved_type := summary.get("holds", "fit")) != result_type:
        raise InputError(
            f"{directory} holds a {saved_type}, which this {result_type} would replace. Choose another --out."
        )
    managed = list_managed_files(directory) | list_managed_files(directory / _COMMITTED)
    for name in SUMMARY_FILE, *names:
        if os.path.lexists(directory / name) and name not in managed:
            raise InputError(
                f"{directory} has a {name} that clusterfit did not write. Move it, or choose another --out."
            )


def publish_files(
    directory: Path, summary: Mapping[str, Any], files: Mapping[str, bytes], keep_others: bool = False
) -> None:
    """Write `files` and a summary.json that lists them, in one transaction.

    Parameters
    ----------
    directory : Path
        The output directory, which is created if necessary.
    summary : mapping
        The content of summary.json. The keys `files` and `sizes` are added.
    files : mapping of str to bytes
        The content of each file, by name.
    keep_others : bool
        Whether to keep the managed files that are not in `files`. By default they are deleted.

    Raises
    ------
    InputError
        If `check_directory` rejects the directory, or a write fails.
    """
    check_directory(directory, files, summary.get("holds", "fit"))
    staging = directory / _STAGING
    try:
        directory.mkdir(parents=True, exist_ok=True)
        with FileLock(directory / LOCK_FILE):
            _move_committed_files(directory)
            names = sorted({*files, *(list_managed_files(directory) if keep_others else ())} - {SUMMARY_FILE})
            sizes = read_managed_summary(directory).get("sizes", {}) if keep_others else {}
            sizes |= {name: len(files[name]) for name in sorted(files) if not name.endswith(_EDITABLE_SUFFIXES)}
            summary_json = json.dumps({**summary, "files": names, "sizes": sizes}, indent=2, allow_nan=False) + "\n"
            shutil.rmtree(staging, ignore_errors=True)
            staging.mkdir()
            for name, content in {**files, SUMMARY_FILE: summary_json.encode()}.items():
                (staging / name).write_bytes(content)
            staging.rename(directory / _COMMITTED)
            _move_committed_files(directory)
    except OSError as error:
        shutil.rmtree(staging, ignore_errors=True)
        raise create_save_error(directory, error.strerror) from error


def finish_interrupted_save(directory: Path) -> None:
    """Complete a save that was interrupted after its commit."""
    if (directory / _COMMITTED).exists():
        with FileLock(directory / LOCK_FILE):
            _move_committed_files(directory)


def _move_committed_files(directory: Path) -> None:
    committed = directory / _COMMITTED
    if (committed / SUMMARY_FILE).exists():
        for name in [*(list_managed_files(directory) - list_managed_files(committed)), SUMMARY_FILE]:
            (directory / name).unlink(missing_ok=True)
        for path in sorted(committed.iterdir(), key=lambda path: path.name == SUMMARY_FILE):
            path.replace(directory / path.name)
    if committed.exists():
        committed.rmdir()
