"""Read a saved fit of any format."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from clusterfit.errors import InputError
from clusterfit.result.fit import Fit
from clusterfit.result.io.directory import SUMMARY_FILE, finish_interrupted_save
from clusterfit.result.io.migration import has_matching_medians, migrate_summary
from clusterfit.result.io.netcdf import POSTERIOR_FILE, compute_checksum, read_netcdf
from clusterfit.result.summary import FORMAT, SummaryDict


def load_fit(directory: Path) -> Fit:
    """Read summary.json and posterior.nc, and migrate them to the current format.

    Parameters
    ----------
    directory : Path
        The output directory of a fit.

    Returns
    -------
    Fit

    Raises
    ------
    InputError
        If a file is missing or incomplete, the files are from different fits, or the format is too new.
    """
    try:
        finish_interrupted_save(directory)
        saved = json.loads((directory / SUMMARY_FILE).read_bytes())
        if saved["format"] in range(1, FORMAT + 1):
            return _read_fit(saved, directory / POSTERIOR_FILE)
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(
            f"{directory} is not a complete saved fit ({cause}). Give a directory that `clusterfit fit` wrote."
        ) from error
    raise InputError(
        f"{directory} has format {saved['format']}, and this version reads up to {FORMAT}. Upgrade clusterfit."
    )


def _read_fit(saved: SummaryDict, posterior_path: Path) -> Fit:
    groups, checksum = read_netcdf(posterior_path)
    free_draws, total_draws, log_probs = groups["posterior"], groups["posterior_total"], groups["sample_stats"]["lp"]
    summary = migrate_summary(saved, total_draws)
    if not (has_matching_medians(saved, free_draws) if saved["format"] == 1 else checksum == compute_checksum(summary)):
        raise ValueError(f"its {POSTERIOR_FILE} and {SUMMARY_FILE} are from different fits")
    draws = {
        name: np.full(log_probs.shape, estimate.median) if estimate.fixed else free_draws[name]
        for name, estimate in summary.parameters.items()
        if estimate.fixed or name in free_draws
    }
    return Fit(summary, draws, total_draws, log_probs, pd.DataFrame(groups["observed_data"]), groups["constant_data"])
