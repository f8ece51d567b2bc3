"""Select a survey's clusters, and read the two variables of each."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from clusterfit.catalog.raw_table import format_items
from clusterfit.errors import InputError
from clusterfit.surveys.naming import derive_directory_name, derive_seed
from clusterfit.surveys.population.saved_priors import get_base_name
from clusterfit.surveys.population.variables import Variable, WeightedDraws, read_cluster
from clusterfit.surveys.store import CLUSTERS_DIRECTORY
from clusterfit.surveys.table import PARAMETER_UNITS

MIN_CLUSTER_COUNT = 3  # one for each parameter of the population
_ERROR_COLUMN = re.compile(r"_(err|error|total|prior_fraction)$")


@dataclass(frozen=True)
class PopulationSample:
    """The clusters that are used, their draws, and the count of the others by reason."""

    names: Sequence[str]
    x: Sequence[WeightedDraws]
    y: Sequence[WeightedDraws]
    excluded: dict[str, int]


def read_sample(
    directory: Path,
    frame: pd.DataFrame,
    x: Variable,
    y: Variable,
    x_range: tuple[float, float],
    excluded_names: Collection[str],
    seed: int,
) -> PopulationSample:
    """Read the usable clusters of the survey in `directory`, whose table is `frame`. `fit_population` has the rest."""
    _check_variables(frame, x, y)
    if unknown := sorted(set(excluded_names) - set(frame["cluster"])):
        raise InputError(f"exclude (--exclude) names {format_items(map(repr, unknown))}, which {directory} lacks.")
    used: dict[str, tuple[WeightedDraws, WeightedDraws]] = {}
    excluded: Counter[str] = Counter()
    duplicates = set()
    # Of two clusters that share their stars, the one with more members is kept.
    for row in frame.sort_values(["n_members", "cluster"], ascending=[False, True]).to_dict("records"):
        name = row["cluster"]
        if row["status"] != "ok" or name in excluded_names:
            excluded["excluded by name" if row["status"] == "ok" else "whose status is not ok"] += 1
            continue
        rng = np.random.default_rng(derive_seed(seed, name))
        x_draws, y_draws = read_cluster(directory / CLUSTERS_DIRECTORY / derive_directory_name(name), row, (x, y), rng)
        if x_draws is None or y_draws is None:
            excluded[f"with no {y if y_draws is None else x}"] += 1
        elif not np.ptp(y_draws.values):
            excluded[f"whose {y} was fixed"] += 1
        elif not x_range[0] <= np.median(x_draws.values) <= x_range[1]:
            excluded[f"outside the range of {x}"] += 1
        elif row["shares_stars_with"] in used or name in duplicates:
            excluded["that share most of their stars with a larger one"] += 1
        else:
            used[name] = x_draws, y_draws
            duplicates.add(row["shares_stars_with"])
    for variable in x, y:
        if variable.name not in frame and f"with no {variable}" in excluded and not used:
            columns = [name for name in frame.select_dtypes("number") if not _ERROR_COLUMN.search(name)]
            raise InputError(f"{directory} has no parameter or column {variable.name!r}. It has {', '.join(columns)}.")
    if len(used) < MIN_CLUSTER_COUNT:
        raise InputError(
            f"A fit of {y} against {x} needs {MIN_CLUSTER_COUNT} clusters, and {directory} has {len(used)}. "
            + describe_exclusions(excluded)
        )
    names = sorted(used)
    return PopulationSample(names, [used[name][0] for name in names], [used[name][1] for name in names], dict(excluded))


def describe_exclusions(excluded: dict[str, int]) -> str:
    """Return a sentence that counts the `excluded` clusters by reason, or an empty string."""
    counts = "; ".join(f"{count:,} {reason}" for reason, count in excluded.items())
    return counts and f"Not used: {counts}."


def _check_variables(frame: pd.DataFrame, x: Variable, y: Variable) -> None:
    if y.name in frame and y.name not in PARAMETER_UNITS and f"{y.name}_error" not in frame:
        raise InputError(
            f"y (--y) must be a fitted parameter, got {y.name!r}. Choose from {', '.join(PARAMETER_UNITS)}."
        )
    if x.name in frame and frame[x.name].dtype.kind not in "biuf":
        raise InputError(f"x (--x) must be a numeric column of the survey's table, but {x.name!r} holds text.")
    if get_base_name(x.name) == get_base_name(y.name):
        raise InputError(f"x (--x) and y (--y) must be different parameters, got {x} and {y}.")
