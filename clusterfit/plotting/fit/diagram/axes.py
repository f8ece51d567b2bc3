"""Choose the axes of a diagram, from the user's bands or from the catalog's. This module loads no matplotlib."""

from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from typing import Protocol

import numpy as np
import pandas as pd

from clusterfit.bundled import BUNDLED_GRIDS
from clusterfit.errors import InputError
from clusterfit.photometry.bands import get_band, list_bands, parse_observable
from clusterfit.photometry.combining import solve_combination
from clusterfit.result.fit import Fit, Names, split_names

DiagramAxes = tuple[str, str]  # x is a colour; y is a magnitude or a second colour
PanelBands = Names | Sequence[Sequence[str]]  # one diagram's bands, a list of those, or "all"

_CONVENTIONAL_COLOURS = ("BP-RP", "B-V", "V-I", "J-Ks", "g_ps1-i_ps1", "g_sdss-i_sdss")
_MIN_RELATIVE_STAR_COUNT = 0.8  # empirical: axes with this fraction of the best candidate's stars rank as equals
_MIN_STARS_PER_PANEL = 10  # empirical: fewer do not trace a sequence


class StarPhotometry(Protocol):
    """A table of stars with a column for each of `observables`, as a `Fit` has."""

    @property
    def stars(self) -> pd.DataFrame: ...

    @property
    def observables(self) -> list[str]: ...


def select_cmd_axes(fit: Fit, bands: PanelBands = None) -> list[DiagramAxes]:
    """Select the axes of each colour-magnitude panel. The default is one panel in the fitted bands."""
    if not bands:
        return [(choose_colour(fit, fit.info.bands), fit.info.bands[0])]
    if isinstance(bands, str) or all(isinstance(part, str) and "," not in part for part in bands):
        names = split_names(bands)  # type: ignore[arg-type]
        return _list_axes_by_system(fit) if names == ["all"] else [_parse_cmd_axes(fit, names)]
    return [_parse_cmd_axes(fit, panel) for panel in bands]


def select_colour_colour_axes(fit: Fit, colours: Names = None) -> DiagramAxes:
    """Parse `colours`, written as U-B,B-V (the y axis first) or as U,B,V. The default is the best-ranked pair."""
    if not colours:
        return list_colour_colour_axes(fit)[0]
    names = fit.normalize_names(colours)
    if len(names) == 3 == len(set(names)) and names == list_bands(names):
        names = ["-".join(names[:2]), "-".join(names[1:])]
    if len(names) != 2 or not all("-" in name for name in names) or len(list_bands(names)) < 3:
        raise InputError(f"Cannot draw colours={','.join(names)}. Write them as U-B,B-V or U,B,V.")
    return _validate_axes(fit, (names[1], names[0]))


def list_colour_colour_axes(fit: Fit) -> list[DiagramAxes]:
    """Pair the default colour with each third band that some stars have, and rank the results, best first."""
    grid = fit.info.settings["grid"]
    has_grid = grid in BUNDLED_GRIDS or Path(grid).exists()  # bands that were not fitted need the grid
    pair, counts = list(parse_observable(choose_colour(fit, fit.info.bands))), {}
    for third in list_bands(fit.observables if has_grid else fit.info.bands):
        blue, central, red = _sort_by_wavelength([*pair, third])
        if third not in pair and (count := count_stars(fit, axes := (f"{central}-{red}", f"{blue}-{central}"))):
            counts[axes] = count

    def rank_axes(axes: DiagramAxes) -> tuple[bool, bool, float]:
        bands, min_count = list_bands(axes), _MIN_RELATIVE_STAR_COUNT * max(counts.values())
        return set(bands) <= set(list_bands(fit.info.bands)), counts[axes] >= min_count, _compute_baseline(bands)

    return sorted(counts, key=rank_axes, reverse=True)


def is_fitted(fit: Fit, names: Sequence[str]) -> bool:
    """Return whether each of `names` is a linear combination of the fitted observables."""
    return all(solve_combination(name, fit.info.bands) is not None for name in names)


def count_stars(fit: StarPhotometry, names: Sequence[str]) -> int:
    """Count the stars that have all of the bands and colours in `names`."""
    columns, observables = set(), fit.observables
    for name in names:
        if (weights := solve_combination(name, observables)) is None:
            return 0
        columns |= {column for column, weight in zip(observables, weights, strict=True) if weight}
    return int(np.isfinite([fit.stars[column].to_numpy(float) for column in columns]).all(axis=0).sum())


def _parse_cmd_axes(fit: Fit, bands: str | Sequence[str]) -> DiagramAxes:
    """Parse J,Ks or G,BP,RP or G,BP-RP: the first band is the magnitude, and the last two form the colour."""
    names = fit.normalize_names(bands)
    pair = list(parse_observable(names[-1])) if "-" in names[-1] else names[-2:]
    band_count = sum(len(parse_observable(name)) for name in names)
    if len(names) < 2 or band_count > 3 or "-" in names[0] or len(set(pair)) < 2:
        raise InputError(f"Cannot draw bands={','.join(names)}. Write them as J,Ks or G,BP,RP.")
    return _validate_axes(fit, ("-".join(_sort_by_wavelength(pair)), names[0]))


def _validate_axes(fit: Fit, axes: DiagramAxes) -> DiagramAxes:
    for name in axes:
        if solve_combination(name, fit.observables) is None:
            raise InputError(f"This fit does not give {name}: it has {', '.join(fit.observables)}. Choose among those.")
    return axes


def _list_axes_by_system(fit: Fit) -> list[DiagramAxes]:
    """List the default axes, then one pair for each other photometric system.

    A system with a single band is paired with the catalog's first band.
    """
    panels, bands = select_cmd_axes(fit), list_bands(fit.observables)
    for system in dict.fromkeys(get_band(band).system for band in bands):
        system_bands = [band for band in bands if get_band(band).system == system]
        if set(system_bands).isdisjoint(parse_observable(panels[0][0])):
            system_bands += bands[:1] * (len(system_bands) == 1)
            if colour := choose_colour(fit, system_bands):
                candidates = sorted([*parse_observable(colour), *system_bands], key=lambda band: band not in ("G", "V"))
                panels += [(colour, band) for band in candidates if count_stars(fit, (colour, band))][:1]
    first, *others = dict.fromkeys(panels)
    return [first, *(axes for axes in others if count_stars(fit, axes) >= _MIN_STARS_PER_PANEL)]


def _sort_by_wavelength(bands: Sequence[str]) -> list[str]:
    return sorted(bands, key=lambda band: get_band(band).wavelength_um)


def _compute_baseline(bands: Sequence[str]) -> float:
    """Compute the ratio of the longest wavelength in `bands` to the shortest."""
    wavelengths = [get_band(band).wavelength_um for band in bands]
    return max(wavelengths) / min(wavelengths)


def list_colours(observables: Sequence[str]) -> list[str]:
    """List the colour of each pair of the bands in `observables`, with the bluer band first."""
    return ["-".join(_sort_by_wavelength(pair)) for pair in combinations(list_bands(observables), 2)]


def choose_colour(fit: StarPhotometry, observables: Sequence[str]) -> str:
    """Choose a colour that most stars have: a conventional one in the first band's system, or else the widest."""
    counts = {colour: count_stars(fit, [colour]) for colour in list_colours(observables)}

    def rank_colour(colour: str) -> tuple[bool, bool, bool, float]:
        blue, red = parse_observable(colour)
        is_complete = counts[colour] >= _MIN_RELATIVE_STAR_COUNT * max(counts.values())
        is_same_system = get_band(blue).system == get_band(red).system == get_band(observables[0]).system
        return is_complete, is_same_system, colour in _CONVENTIONAL_COLOURS, _compute_baseline([blue, red])

    return max(counts, key=rank_colour, default="")
