"""Derive a cluster's seed and directory from its name."""

import hashlib
import re

from clusterfit.catalog.raw_table import normalize_text


def derive_seed(run_seed: int, name: str) -> int:
    """Return a 32-bit seed that does not depend on the survey's other clusters."""
    return int(_hash_name(f"{run_seed}:{name}")[:8], 16)


def derive_directory_name(name: str) -> str:
    """Return a name that is valid on every file system and in a URL. Its digest tells `a/b` from `a b` and `A b`."""
    slug = re.sub("[^A-Za-z0-9]+", "_", normalize_text(name)).strip("_")[:40]
    return f"{slug or 'cluster'}-{_hash_name(name)[:10]}"


def escape_surrogates(text: str) -> str:
    """Escape the bytes of a file name that are not valid UTF-8, which no table format can store."""
    return text.encode(errors="backslashreplace").decode()


def _hash_name(text: str) -> str:
    return hashlib.sha256(normalize_text(text).encode()).hexdigest()
