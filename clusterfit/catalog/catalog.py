"""The catalog that a fit uses: arrays in fixed units, with one element per input row."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from clusterfit.arrays import FloatArray, IntArray, StringArray
from clusterfit.catalog import gaia
from clusterfit.catalog.raw_table import format_items
from clusterfit.errors import InputError
from clusterfit.photometry.bands import list_bands, parse_observable


@dataclass(frozen=True)
class AstrometricQuantity:
    """The rules for reading one per-star astrometric quantity.

    To add one, add an entry to `ASTROMETRIC_QUANTITIES`, the `Catalog` attribute of the same name, and its column
    names to `columns.names.SPELLINGS`.

    Attributes
    ----------
    unit : str
        The unit to which values and uncertainties are converted.
    error_role : str
        The role of its uncertainty column.
    aliases : tuple of str
        Other names that --column accepts for the role.
    paired_role : str
        An earlier quantity, whose column should come from the same source.
    has_gaia_error_model : bool
        Whether missing uncertainties can be estimated with `gaia.get_error_ratio`.
    is_sparse : bool
        Whether most stars of a catalog lack it, so that a missing value is not reported.
    """

    unit: str
    error_role: str
    aliases: tuple[str, ...] = ()
    paired_role: str = ""
    has_gaia_error_model: bool = False
    is_sparse: bool = False


ASTROMETRIC_QUANTITIES = {
    "parallax": AstrometricQuantity("mas", "parallax_error", ("plx",), has_gaia_error_model=True),
    "pmra": AstrometricQuantity("mas/yr", "pmra_error", has_gaia_error_model=True),
    "pmdec": AstrometricQuantity("mas/yr", "pmdec_error", ("pmde",), paired_role="pmra", has_gaia_error_model=True),
    "radial_velocity": AstrometricQuantity("km/s", "radial_velocity_error", ("rv", "vrad"), is_sparse=True),
}


@dataclass(frozen=True)
class Measurement:
    """One measured quantity of every row.

    Attributes
    ----------
    column : str
        The label of the input column.
    values : ndarray, shape (n_rows,)
        NaN where missing.
    errors : ndarray, shape (n_rows,), or None
        1-sigma uncertainties, finite and non-negative wherever `values` is finite. None if the catalog has none.
    """

    column: str
    values: FloatArray
    errors: FloatArray | None = None


@dataclass(frozen=True)
class ParallaxZeroPoint:
    """The offset to subtract from each row's parallax.

    Attributes
    ----------
    values : ndarray, shape (n_rows,)
        In mas, finite in every row.
    error : float
        The systematic uncertainty common to all rows, in mas.
    source : str
        "lindegren2018", "lindegren2021", "tentative_parallax_bias", "none" or "user".
    """

    values: FloatArray
    error: float
    source: str


@dataclass(frozen=True)
class StellarConstraints:
    """Measured masses, radii and effective temperatures of individual stars, in descending order of mass.

    Attributes
    ----------
    source : str
        The table that they were read from.
    ids : list of str
        Each star's catalog id.
    rows : ndarray, shape (n_stars,)
        Row indices into the catalog, or -1 for the secondary of a binary.
    values, errors : ndarray, shape (n_stars, 3)
        Mass and radius in solar units, and Teff in K. NaN where not measured.
    """

    source: str
    ids: list[str]
    rows: IntArray
    values: FloatArray
    errors: FloatArray


@dataclass(frozen=True)
class Catalog:
    """The validated measurements of a table's stars. An optional attribute is None if the table lacks it.

    Attributes
    ----------
    source : str
        The file's path, or a description of an in-memory table, for messages.
    rows : ndarray, shape (n_rows,)
        Each row's index among the input's data rows.
    ids : ndarray of str, shape (n_rows,)
        Star identifiers, or row numbers from 1 if the table has none.
    photometry : dict of str to Measurement
        Linearly independent observables ("J", "B-V"), in mag.
    ra, dec : ndarray, shape (n_rows,), optional
        In degrees.
    parallax : Measurement, optional
        In mas, as published, with no zero point applied.
    pmra, pmdec : Measurement, optional
        In mas/yr. `pmra` includes cos(dec).
    membership : ndarray, shape (n_rows,), optional
        Membership probabilities from 0 to 1, NaN where missing.
    dropped : dict of str to int
        Counts of rejected values by reason, such as {"J: upper limit": 27}.
    notes : list of str
        Messages for the user.
    columns : dict of str to str
        The column labels of the roles other than photometry, such as {"e_J": "j_msigcom"}.
    origin : dict
        The settings that read the catalog from its file again.
    x, y : ndarray, shape (n_rows,), optional
        Positions in pixels or arcsec, on one scale. Set only in the absence of `ra` and `dec`.
    duplicate_of : ndarray, shape (n_rows,), optional
        The index of an earlier row of the same star, or -1. `read_catalog` always sets it.
    clusters : tuple of (str, list of str), optional
        A column's label and its cluster names, if it has several.
    parallax_zero_point : ParallaxZeroPoint, optional
        `read_catalog` sets it whenever there are parallaxes.
    gaia_release : str, optional
        The release of the astrometry: "DR2", "EDR3", "DR3" or "DR4".
    photometric_corrections : dict of str to list of str
        For each published correction that was applied, the observables that it changed.
    measured : StellarConstraints, optional
        Set only from a separate table, by `attach_stellar_constraints`.
    radial_velocity : Measurement, optional
        Heliocentric, in km/s.
    """

    source: str
    rows: IntArray
    ids: StringArray
    photometry: dict[str, Measurement]
    ra: FloatArray | None = None
    dec: FloatArray | None = None
    parallax: Measurement | None = None
    pmra: Measurement | None = None
    pmdec: Measurement | None = None
    membership: FloatArray | None = None
    dropped: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    columns: dict[str, str] = field(default_factory=dict)
    origin: dict[str, Any] = field(default_factory=dict)
    x: FloatArray | None = None
    y: FloatArray | None = None
    duplicate_of: IntArray | None = None
    clusters: tuple[str, list[str]] | None = None
    parallax_zero_point: ParallaxZeroPoint | None = None
    gaia_release: str | None = None
    photometric_corrections: dict[str, list[str]] = field(default_factory=dict)
    measured: StellarConstraints | None = None
    radial_velocity: Measurement | None = None

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def astrometry(self) -> dict[str, Measurement]:
        """The parallaxes and proper motions that the catalog has, by role."""
        roles = (role for role, quantity in ASTROMETRIC_QUANTITIES.items() if not quantity.is_sparse)
        return {role: measurement for role in roles if (measurement := getattr(self, role))}

    def resolve_observable(self, observable: str) -> str:
        """Return `observable` in this catalog's Gaia release: "BP-RP" -> "BP_dr2-RP_dr2" for DR2 photometry."""
        bands = list_bands(self.photometry)
        by_base_name = {gaia.strip_release(band): band for band in bands} | {band: band for band in bands}
        return "-".join(by_base_name.get(band, band) for band in parse_observable(observable))

    def require_one_cluster(self) -> None:
        """Raise InputError if the catalog contains several clusters."""
        if self.clusters:
            raise InputError(f"{self.source}: {describe_multiple_clusters(*self.clusters)}")

    def describe(self) -> dict[str, Any]:
        """Summarize what was read, in types that JSON supports.

        Returns
        -------
        dict
            `n_rows`, `bands`, `columns`, `dropped`, `notes` and, with stellar constraints, `n_measured`. Each of
            `bands` has its `column`, and the count `n` and `median` (mag) of its valid values.
        """
        bands = {}
        for name, measurement in self.photometry.items():
            valid = measurement.values[np.isfinite(measurement.values)]
            median = round(float(np.median(valid)), 6) if len(valid) else None
            bands[name] = {"column": measurement.column, "n": len(valid), "median": median}
        return {
            "n_rows": len(self),
            "bands": bands,
            "columns": dict(self.columns),
            "dropped": dict(self.dropped),
            "notes": list(self.notes),
        } | ({"n_measured": len(self.measured.ids)} if self.measured else {})


def describe_multiple_clusters(label: str, names: list[str]) -> str:
    return (
        f"The column {label} names {len(names):,} clusters ({format_items(names, 5)}). To fit one, give "
        f"--select {label}=NAME. To fit each, use `clusterfit survey`."
    )
