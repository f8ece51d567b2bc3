"""Parse quality flags, which mark magnitudes as limits, detections or contaminated."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clusterfit.arrays import BoolArray
from clusterfit.catalog.cells import match_cells, strip_decimal_zero

TWO_MASS_BANDS = ("J", "H", "Ks")
FLAG_PATTERNS = {  # one character per 2MASS band; WISE's flags have the same names and four characters
    "ph_qual": r"(?i)^[A-FUX]{3}\W*$",
    "rd_flg": r"^[0-9]{1,3}(\.0)?$",
    "cc_flg": r"(?i)^[0pcdsb]{3}\W*$",
}


@dataclass(frozen=True)
class QualityMasks:
    """Masks of shape (n_rows,) for one observable. Contamination is by a neighbour or a bright star's artefact."""

    is_limit: BoolArray
    is_detected: BoolArray
    is_contaminated: BoolArray

    def __or__(self, other: QualityMasks) -> QualityMasks:
        return QualityMasks(*(mask | vars(other)[name] for name, mask in vars(self).items()))


def parse_flag_name(name: str) -> tuple[str, str] | None:
    """Split the name of a VizieR per-column flag into its prefix and its column: "l_Vmag" -> ("l", "Vmag")."""
    match = re.fullmatch(r"([lq])_(.+)", name, re.IGNORECASE)
    return (match[1].lower(), match[2]) if match else None


def parse_two_mass_flags(texts: Mapping[str, pa.Array]) -> dict[str, QualityMasks]:
    """Return the masks by 2MASS band, from the text columns by role.

    Limits are U and X in `ph_qual`, or else 0, 6 and 9 in `rd_flg`. A letter in `cc_flg` marks contamination.
    """
    if not (flag_columns := [texts[role] for role in FLAG_PATTERNS if role in texts]):
        return {}
    blank = pa.repeat("", len(flag_columns[0]))
    cells, limit_codes, detection_codes = texts.get("ph_qual", blank), "[UX]", "[A-F]"
    if "ph_qual" not in texts and "rd_flg" in texts:
        cells, limit_codes, detection_codes = strip_decimal_zero(texts["rd_flg"]), "[069]", "[1-4]"
        cells = pc.if_else(pc.equal(cells, ""), "", pc.utf8_lpad(cells, 3, "0"))  # a spreadsheet turns 022 into 22
    rules = [(cells, limit_codes), (cells, detection_codes), (texts.get("cc_flg", blank), "[pcdsb]")]
    return {
        band: QualityMasks(*(match_cells(text, rf"(?i)^\w{{{i}}}{codes}\w{{{2 - i}}}\W*$") for text, codes in rules))
        for i, band in enumerate(TWO_MASS_BANDS)
    }


def parse_band_flag(prefix: str, cells: pa.Array, is_ucac4: bool) -> QualityMasks:
    """Parse one band's limit (`prefix` "l") or quality ("q") flag.

    UCAC4 encodes `cc_flg` in the tens digit, and X and U as the units digits 1 and 2.
    """
    is_contaminated = np.zeros(len(cells), bool)
    if prefix == "l":
        return QualityMasks(match_cells(cells, "[<>]"), match_cells(cells, "^="), is_contaminated)
    if is_ucac4:
        return QualityMasks(*(match_cells(cells, pattern) for pattern in ("[12]$", "[3-8]$", r"^[1-5]\d$")))
    return QualityMasks(match_cells(cells, "(?i)^[UX]$"), match_cells(cells, "(?i)^[A-F]$"), is_contaminated)
