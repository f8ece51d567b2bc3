"""Migrate the summaries of earlier formats: 1 is release 0.1.0's, and 2 is release 0.2.0's."""

from collections.abc import Mapping

import numpy as np

from clusterfit.arrays import FloatArray
from clusterfit.result.summary import FORMAT, RARE_CLASSES, Summary, SummaryDict

# Format 1 stored notes and warnings in one list. These are the prefixes of all its warnings.
_FORMAT_1_WARNINGS = (
    *("No cluster was found", "Nested sampling reached", "The chains did not converge", "The fit is poor"),
    *("The posterior of", "There are several solutions", "These stars say little", "Hardly any member"),
)
_FORMAT_2_PARALLAX_OFFSET_MAS = 0.02  # release 0.2.0 subtracted this from a corrected DR3 parallax
_FORMAT_2_ZERO_POINTS = {-0.029: ("DR2", "lindegren2018"), 0.0: ("DR4", "none")}  # release and source, by mas


def migrate_summary(saved: SummaryDict, total_draws: Mapping[str, FloatArray]) -> Summary:
    """Convert the content of a summary.json of any format to a Summary. Only format 1 needs `total_draws`."""
    if saved["format"] < FORMAT:
        saved = saved | {"procedure": _infer_procedure(saved)}
    if saved["format"] == 1:
        saved = migrate_format_1(saved, total_draws)
    return Summary.from_dict(saved | {"format": FORMAT})


def _infer_procedure(saved: SummaryDict) -> SummaryDict:
    """Reconstruct `procedure` for format 1 or 2, from what the release that wrote it did."""
    structure, settings, is_format_2 = saved["structure"], saved["settings"], saved["format"] == 2
    zero_point, parallax = structure.get("parallax_zero_point"), structure.get("parallax")
    release, source = None, "user"
    if is_format_2 and zero_point is not None and "parallax_zero_point" not in settings:
        release, source = _FORMAT_2_ZERO_POINTS.get(round(zero_point, 9), ("DR3", "lindegren2021"))
        parallax -= _FORMAT_2_PARALLAX_OFFSET_MAS * (release == "DR3")
    has_chains = settings["sampler"] != "nested" and saved["status"] != "no_cluster"
    return {
        "gaia_release": release,
        "parallax": None if saved["parameters"]["distance_modulus"].get("fixed") else parallax,
        "parallax_zero_point_source": None if parallax is None else source,
        "used_catalog_membership": "membership" in saved["catalog"]["columns"],
        "stellar_classes": [name for name in RARE_CLASSES if saved.get("class_counts", {}).get(name)],
        "proposals": ["hamiltonian", "mode_jump", "quantile_rotation"] * (is_format_2 and has_chains),
    }


def migrate_format_1(saved: SummaryDict, total_draws: Mapping[str, FloatArray]) -> SummaryDict:
    """Separate the notes, and add percentiles of `total_draws`. A parameter with no total draws had no error floor."""
    parameters = {}
    for name, estimate in saved["parameters"].items():
        interval = estimate["lower"], estimate["upper"]
        if name in total_draws:
            interval = np.percentile(total_draws[name], [16, 84]).tolist()
        parameters[name] = estimate | {"lower_total": interval[0], "upper_total": interval[1]}
        if saved["status"] == "no_cluster":  # its draws are independent samples of the prior
            parameters[name] |= {"ess": None, "rhat": None}
    return saved | {
        "parameters": parameters,
        "warnings": [text for text in saved["warnings"] if text.startswith(_FORMAT_1_WARNINGS)],
        "notes": [text for text in saved["warnings"] if not text.startswith(_FORMAT_1_WARNINGS)],
    }


def has_matching_medians(saved: SummaryDict, draws: Mapping[str, FloatArray]) -> bool:
    """Return whether the medians in `saved` are those of `draws`. This replaces the checksum that format 1 lacks."""
    medians = {name: estimate["median"] for name, estimate in saved["parameters"].items()}
    return all(np.isclose(np.median(draws[name]), medians.get(name, np.nan), rtol=1e-9, atol=1e-12) for name in draws)
