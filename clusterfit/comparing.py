"""`clusterfit.compare`: compare fits, or two surveys."""

from __future__ import annotations  # so that inspect.signature works without importing the surveys' modules

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from clusterfit.errors import InputError
from clusterfit.report.comparison import Comparison
from clusterfit.result.fit import Fit, Names, split_names
from clusterfit.result.io.directory import read_managed_summary
from clusterfit.result.io.loading import load_fit

if TYPE_CHECKING:
    from clusterfit.surveys.comparison import SurveyComparison


def compare(
    *fits: Any, labels: Names = None, out: str | Path | None = None, plots: bool = True, **options: Any
) -> Comparison | SurveyComparison:
    """Compare two or more fits, or two surveys.

    Parameters
    ----------
    *fits : Result, str or Path
        Results or their directories, or two surveys' directories: as separate arguments, in one list, or in one dict
        by label.
    labels : str or sequence of str, optional
        A distinct label for each fit. The default is the name of its cluster or directory.
    out : str or Path, optional
        A directory in which to save the table and figures.
    plots : bool, default True
        Whether to save the figures in `out`.
    **options
        Further arguments of `Comparison.save`. They require `out`.

    Returns
    -------
    Comparison or SurveyComparison

    Raises
    ------
    InputError
        If there are fewer than two fits, a directory holds no fit, `labels` are not one distinct label for each fit,
        `options` are given without `out`, or a survey is not compared with exactly one other survey.
    """
    if len(fits) == 1 and isinstance(fits[0], Mapping):
        labels, fits = labels or list(fits[0]), tuple(fits[0].values())
    elif len(fits) == 1 and isinstance(fits[0], list | tuple):
        fits = tuple(fits[0])
    if options and out is None:
        raise InputError(f"{', '.join(options)} only affects what is saved. Give out= too.")
    names = split_names(labels) if labels else _derive_labels(fits)
    if labels and not len(fits) == len(names) == len(set(names)):
        raise InputError(f"labels must have a distinct label for each of the {len(fits)} fits, got {', '.join(names)}.")
    comparison = _load_comparison(dict(zip(names, fits, strict=True)))
    if out is not None:
        comparison.save(out, plots, **options)
    return comparison


def _load_comparison(sources: Mapping[str, Any]) -> Comparison | SurveyComparison:
    paths = {label: Path(source) for label, source in sources.items() if not isinstance(source, Fit)}
    survey_count = sum(read_managed_summary(path).get("holds") == "survey" for path in paths.values())
    if not survey_count:
        return Comparison({label: load_fit(paths[label]) if label in paths else sources[label] for label in sources})
    if not survey_count == len(sources) == 2:
        raise InputError(
            f"A survey is compared with one other survey, and {survey_count} of these {len(sources)} are surveys. "
            "To compare one cluster's fit, give its directory under clusters/."
        )
    from clusterfit.surveys.comparison import compare_surveys

    return compare_surveys(paths)


def _derive_labels(fits: Sequence[Any]) -> list[str]:
    """Use the names of the directories or clusters or, if any repeats, full paths and numbered names."""
    names = [fit.info.name if isinstance(fit, Fit) else Path(fit).resolve().name for fit in fits]
    if len(set(names)) == len(names):
        return names
    return [f"{fit.info.name} ({n})" if isinstance(fit, Fit) else str(fit) for n, fit in enumerate(fits, 1)]
