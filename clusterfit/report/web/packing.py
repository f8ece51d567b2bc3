"""Encode tables and curves as JSON types, for the pages' scripts. `unpackTable` in data.js decodes the tables."""

import json
import zlib
from base64 import b64encode
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from clusterfit.arrays import FloatArray
from clusterfit.result.columns import Column

_CURVE_DECIMALS = 4


def pack_table(frame: pd.DataFrame, columns: Mapping[str, Column]) -> dict[str, Any]:
    """Compress the `columns` of `frame`, with its numbers rounded to their `Column.decimals`.

    A number is stored as a little-endian float64 that counts units of its last decimal. The bytes of each column
    are grouped by significance, so that the many zero bytes compress well.
    """
    metadata, blocks, texts = [], [], {}
    for name, column in columns.items():
        values, decimals = frame[name], None
        if values.dtype.kind in "iuf":
            decimals = column.decimals if values.dtype.kind == "f" else 0
            scaled = np.rint(values.to_numpy(float) * 10.0**decimals).astype("<f8")
            blocks.append(scaled.view(np.uint8).reshape(-1, 8).T.tobytes())
        else:
            texts[name] = values.fillna("").astype(str).tolist()
        metadata.append({"name": name, "description": column.description, "unit": column.unit, "decimals": decimals})
    numbers, strings = (_compress_bytes(content) for content in (b"".join(blocks), json.dumps(texts).encode()))
    return {"rowCount": len(frame), "columns": metadata, "numbers": numbers, "texts": strings}


def pack_curve(points: FloatArray) -> dict[str, list[float | None]]:
    """Convert `points` (n_points, 2) to lists of x and y, with None at the breaks."""
    x, y = np.where(np.isfinite(points), points.astype(float).round(_CURVE_DECIMALS), np.array(None)).T.tolist()
    return {"x": x, "y": y}


def _compress_bytes(content: bytes) -> str:
    return b64encode(zlib.compress(content, level=1)).decode()
