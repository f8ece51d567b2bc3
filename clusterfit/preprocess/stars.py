"""Select the stars and the measurements that a fit uses, and record why the others are excluded."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from clusterfit.arrays import BoolArray, FloatArray, IntArray, StringArray
from clusterfit.catalog import gaia
from clusterfit.catalog.catalog import Catalog, Measurement, StellarConstraints
from clusterfit.errors import InputError
from clusterfit.photometry.bands import BANDS, list_bands, parse_observable
from clusterfit.photometry.combining import solve_combination
from clusterfit.settings import OPEN_LIMIT, Settings

MIN_STARS = 10
_MAX_ERROR = 0.5  # mag; a noisier magnitude is biased and not Gaussian
_BP_FAINT_LIMIT = 20.3  # mag; fainter fluxes are overestimated (Riello et al. 2021)
_FAINT_BP_ERROR = 0.3  # mag; about the size of that bias near Gaia's limit
_DEEP_CATALOG_FRACTION = 0.6  # of stars a magnitude below saturation; a shallower catalog is from a smaller telescope
_PREFERRED_FIRST_BANDS = ("G_dr4", "G", "G_dr2", "V", "J", "r_ps1", "r_sdss")
_MIN_FIRST_BAND_COVERAGE = 0.97  # relative to the most often measured band
_FAINT_TAIL_QUANTILES, _FAINT_TAIL_MARGIN = (0.85, 0.97), 0.3  # a fence for isolated faint stars; mag


@dataclass(frozen=True)
class StarSample:
    """The stars of a fit, sorted by the first observable, which is a band that all of them have.

    Attributes
    ----------
    rows : (n_stars,)
        Indices into the catalog.
    values, variances : (n_stars, n_observables)
        In mag. A missing value is NaN, and a variance is 0 where the catalog gives no error.
    has_errors : (n_observables,)
    exclusion_reasons : (n_catalog_rows,)
        Empty for the stars in the sample.
    limits : mapping
        By band or colour that the user limited: its value in every catalog row, and its range.
    """

    source: str
    observables: tuple[str, ...]
    rows: IntArray
    values: FloatArray
    variances: FloatArray
    has_errors: BoolArray
    exclusion_reasons: StringArray
    notes: tuple[str, ...]
    limits: Mapping[str, tuple[FloatArray, Sequence[float]]]
    constraints: StellarConstraints | None

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def magnitudes(self) -> FloatArray:
        return self.values[:, 0]

    @property
    def sample_limits(self) -> dict[str, tuple[FloatArray, Sequence[float]]]:
        """`limits`, with the values of the sample's stars only."""
        return {name: (values[self.rows], bounds) for name, (values, bounds) in self.limits.items()}

    def exclude_stars(self, is_excluded: BoolArray, reason: str) -> StarSample:
        """Return the sample without the marked stars. Fewer than `MIN_STARS` remaining is an InputError."""
        reasons, kept = self.exclusion_reasons.copy(), ~is_excluded
        reasons[self.rows[is_excluded]] = reason
        if kept.sum() < MIN_STARS:
            cause = f" after leaving out {is_excluded.sum()} ({reason})" if is_excluded.any() else ""
            raise InputError(
                f"{self.source} has {kept.sum()} usable stars{cause}; a fit needs at least {MIN_STARS}. "
                "Use a larger catalog, other --bands, or wider limits."
            )
        values, variances = self.values[kept], self.variances[kept]
        return replace(self, rows=self.rows[kept], values=values, variances=variances, exclusion_reasons=reasons)


def select_stars(catalog: Catalog, settings: Settings, observables: Sequence[str] | None = None) -> StarSample:
    """Select the sample. A control field is given its catalog's `observables`, in their order."""
    photometry = _select_photometry(catalog, observables or settings.bands)
    names = list(observables or _order_observables(photometry, catalog))
    if missing := [name for name in names if name not in photometry]:
        raise InputError(f"{catalog.source} must have the catalog's bands and colours, but lacks {missing[0]}.")
    values = np.column_stack([photometry[name].values for name in names]).astype(float)
    columns = [photometry[name].errors for name in names]
    errors = np.column_stack([np.zeros(len(values)) if column is None else column for column in columns])
    notes, has_errors = _mask_biased_measurements(names, values, errors), np.array([c is not None for c in columns])
    order, reasons = np.argsort(values[:, 0], kind="stable"), np.full(len(catalog), "", object)
    limits = {
        name: (_combine_columns(catalog, name), bounds) for name, bounds in _merge_limits(settings, names[0]).items()
    }
    arrays = order, values[order], np.nan_to_num(errors[order]) ** 2, has_errors, reasons
    sample = StarSample(catalog.source, tuple(names), *arrays, tuple(notes), limits, catalog.measured)
    if catalog.duplicate_of is not None:
        sample = sample.exclude_stars(catalog.duplicate_of[sample.rows] >= 0, "repeats an earlier row")
    sample = sample.exclude_stars(np.isnan(sample.magnitudes), f"no {names[0]} magnitude")
    for name, (column, (low, high)) in limits.items():
        below, above = f"{name} below its limit", f"{name} above its limit"
        if name == names[0]:
            below, above = "brighter than the bright limit", "fainter than the faint limit"
        sample = sample.exclude_stars(np.isnan(column[sample.rows]), f"no {name} to hold against its limit")
        sample = sample.exclude_stars(column[sample.rows] < low, below)
        sample = sample.exclude_stars(column[sample.rows] > high, above)
    if np.isfinite(sample.values[:, 1:]).any(axis=1).sum() < MIN_STARS:
        problem = f"{catalog.source} has fewer than {MIN_STARS} stars with a colour."
        raise InputError(" ".join([problem, *notes, "Choose other --bands."]))
    # One faint outlier would hide the catalog's real limiting magnitude.
    inner, outer = np.quantile(sample.magnitudes, _FAINT_TAIL_QUANTILES)
    fence = outer + 2 * (outer - inner) + _FAINT_TAIL_MARGIN
    return sample.exclude_stars(sample.magnitudes > fence, "far fainter than the rest")


def _merge_limits(settings: Settings, first_band: str) -> dict[str, Sequence[float]]:
    """Return `settings.limits`, with the bright and faint limits as those of `first_band`."""
    low, high = settings.limits.get(first_band, (-OPEN_LIMIT, OPEN_LIMIT))
    low = low if settings.bright_limit is None else max(low, settings.bright_limit)
    high = high if settings.faint_limit is None else min(high, settings.faint_limit)
    return {**settings.limits, first_band: (low, high)}


def _combine_columns(catalog: Catalog, name: str) -> FloatArray:
    """Compute the band or colour `name` in every row, from the catalog's observables."""
    weights = solve_combination(catalog.resolve_observable(name), list(catalog.photometry))
    if weights is None:
        raise InputError(f"{catalog.source} does not give {name} to --limit. It has {', '.join(catalog.photometry)}.")
    return np.sum([w * m.values for w, m in zip(weights, catalog.photometry.values(), strict=True) if w], axis=0)


def _select_photometry(catalog: Catalog, requested: Sequence[str] | None) -> dict[str, Measurement]:
    """Select the catalog's observables that use only the `requested` bands: `V,B` selects V and B-V."""
    bands = list_bands(map(catalog.resolve_observable, requested) if requested else catalog.photometry)
    usable = {name: m for name, m in catalog.photometry.items() if np.isfinite(m.values).any()}
    selected = [name for name in usable if set(parse_observable(name)) <= set(bands)]
    if requested and (missing := [band for band in bands if band not in list_bands(selected)]):
        raise InputError(
            f"{catalog.source} has no {missing[0]} measurements; it has {', '.join(usable) or 'none'}. "
            f"Change --bands, or name the column with --column {missing[0]}=NAME."
        )
    return {name: usable[name] for name in sorted(selected, key=lambda name: bands.index(list_bands([name])[0]))}


def _order_observables(photometry: dict[str, Measurement], catalog: Catalog) -> list[str]:
    """Put first a band that nearly the most stars have, since the stars that lack it are excluded."""
    counts = {name: np.isfinite(m.values).sum() for name, m in photometry.items() if len(parse_observable(name)) == 1}
    if not counts or len(photometry) < 2:
        raise InputError(
            f"{catalog.source}: a fit needs a magnitude and at least one more band or colour, but has only "
            f"{', '.join(photometry) or 'empty columns'}. Change --bands, or name a column with --column BAND=NAME."
            + "".join(f" {note}" for note in catalog.notes if note.startswith("Ignored"))
        )
    min_count = _MIN_FIRST_BAND_COVERAGE * max(counts.values())
    first = next(name for name in (*_PREFERRED_FIRST_BANDS, *counts) if counts.get(name, 0) >= min_count)
    return [first, *(name for name in photometry if name != first)]


def _mask_biased_measurements(names: list[str], values: FloatArray, errors: FloatArray) -> list[str]:
    """Set biased `values` to NaN in place, or widen their `errors`, and return a note for each cause."""
    columns = dict(zip(map(gaia.strip_release, names), values.T, strict=True))
    masks, notes = {f"with errors above {_MAX_ERROR} mag": errors > _MAX_ERROR}, []
    if "BP" in list_bands(columns):
        # G lies about midway between BP and RP.
        bp = columns["BP"] if "BP" in columns else columns.get("G", np.nan) + 0.5 * columns.get("BP-RP", np.nan)
        uses_bp = np.array(["BP" in parse_observable(name) for name in columns])
        is_biased = np.asarray(bp > _BP_FAINT_LIMIT).reshape(-1, 1) & uses_bp
        reason = f"with BP fainter than {_BP_FAINT_LIMIT}, where it is biased,"
        if (np.isfinite(values) & ~is_biased)[:, 1:].any(axis=1).sum() >= MIN_STARS or not is_biased.any():
            masks[reason] = is_biased
        else:
            errors[is_biased] = np.hypot(np.nan_to_num(errors[is_biased]), _FAINT_BP_ERROR)
            notes.append(f"Too few stars have another colour, so those {reason} have {_FAINT_BP_ERROR} mag more error.")
    systems = np.array([BANDS[next(iter(parse_observable(name)))].system for name in names])
    saturation_limits = {BANDS[band].system: limit for band in list_bands(names) if (limit := BANDS[band].saturation)}
    for system, limit in saturation_limits.items():
        magnitudes = values[:, (systems == system) & [len(parse_observable(name)) == 1 for name in names]]
        bands = [BANDS[band] for band in list_bands(names) if BANDS[band].system == system]
        if systems[0] != system and any(band.is_infrared for band in bands):
            is_bright = (values < limit) & [name in BANDS for name in names]  # no optical band predicts these
        elif systems[0] != system and not BANDS[names[0]].is_infrared:
            is_bright = values[:, :1] < limit
        elif magnitudes.size and np.mean(magnitudes[np.isfinite(magnitudes)] > limit + 1) > _DEEP_CATALOG_FRACTION:
            is_bright = np.ma.median(np.ma.masked_invalid(magnitudes), axis=1).filled(np.inf)[:, None] < limit - 0.5
        else:
            continue
        reason = f"from {system} of stars brighter than about {limit}, where it saturates,"
        masks[f"in {', '.join(band.name for band in bands)} {reason}"] = is_bright & (systems == system)
    for reason, mask in masks.items():
        if count := (mask & np.isfinite(values)).sum():
            notes.append(f"Measurements {reason} were not used: {count:,}.")
        values[mask] = np.nan
    return notes
