"""Select the stars and parameters of a fit that a figure shows. This module loads no matplotlib."""

from collections.abc import Sequence

import numpy as np

from clusterfit.arrays import BoolArray, FloatArray
from clusterfit.errors import InputError
from clusterfit.result.fit import Fit, Names, split_names
from clusterfit.result.summary import WHITE_DWARF_AGE

MIN_MEMBER_PROBABILITY = 0.5  # even odds


def mask_members(p_member: FloatArray) -> BoolArray:
    """Mark the stars that reach `MIN_MEMBER_PROBABILITY`, or the most probable ones if none does."""
    return p_member >= min(MIN_MEMBER_PROBABILITY, np.nanmax(p_member, initial=0))


def select_complete_rows(fit: Fit, *columns: str) -> FloatArray:
    """Return `columns` and then p_member, with shape (n_stars, n_columns + 1), for the stars that have them all."""
    return fit.stars.reindex(columns=[*columns, "p_member"]).dropna().to_numpy(float)


def select_member_extinctions(fit: Fit) -> FloatArray:
    """Return the members' x, y and A_V (mag), with shape (n_members, 3)."""
    stars = select_complete_rows(fit, "x", "y", "av")
    return stars[stars[:, 3] > MIN_MEMBER_PROBABILITY, :3]


def select_free_draws(fit: Fit) -> dict[str, FloatArray]:
    """Return the draws of the free parameters, including systematic errors so that they agree with `err_total`."""
    return {name: values for name, values in (fit.draws | fit.total_draws).items() if fit.info.is_free(name)}


def select_parameters(fits: Sequence[Fit], requested: Names, defaults: Sequence[str]) -> list[str]:
    """Select the `requested` parameters, or else the `defaults`, that are free in any of `fits`.

    If every default is fixed, the first free parameters replace them.
    """
    available = dict.fromkeys(name for fit in fits for name in fit.draws)
    free = [name for name in available if any(name in select_free_draws(fit) for fit in fits)]
    if not requested:
        return [name for name in defaults if name in free] or free[: len(defaults)]
    spellings = {name.lower(): name for name in available}
    requested = split_names(requested)
    if unknown := [name for name in requested if name.lower() not in spellings]:
        raise InputError(f"There are no draws of {unknown[0]!r}. Choose parameters from {', '.join(free)}.")
    if selected := [name for name in dict.fromkeys(spellings[name.lower()] for name in requested) if name in free]:
        return selected
    raise InputError(f"Nothing to draw: {', '.join(requested)} did not vary. Choose parameters from {', '.join(free)}.")


def get_parameter_footnote(parameters: Names) -> str:
    """Return the caveat that must accompany the white-dwarf age if `parameters` includes it, or an empty string."""
    is_shown = WHITE_DWARF_AGE in map(str.lower, split_names(parameters or ()))
    return "The white dwarfs' initial-final mass relation\nwas itself calibrated on clusters." if is_shown else ""
