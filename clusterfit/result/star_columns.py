"""The columns of stars.ecsv and stars.mrt."""

import numpy as np
import pandas as pd

from clusterfit.photometry.bands import parse_observable
from clusterfit.result.columns import Column
from clusterfit.result.fit import Fit

_DECIMALS = 5  # of uncertainties and inferred quantities, such as probabilities and masses
_COLUMNS = {
    "ra": Column("Right ascension", "deg", 6),
    "dec": Column("Declination", "deg", 6),
    "parallax": Column("Parallax, with no zero point subtracted", "mas"),
    "pmra": Column("Proper motion in RA, times cos(Dec)", "mas/yr"),
    "pmdec": Column("Proper motion in Dec", "mas/yr"),
    "radial_velocity": Column("Heliocentric radial velocity", "km/s", 2),
    "radial_velocity_error": Column("Uncertainty of the radial velocity", "km/s", 2),
    "row": Column("Row index in the catalog, from zero"),
    "id": Column("Identifier in the catalog"),
    "class": Column("Most probable class"),
    "p_member": Column("Probability of membership"),
    "p_isochrone": Column("Probability of being a member on the isochrone"),
    "p_binary": Column("Probability of a companion with q>0.2"),
    "p_blue_straggler": Column("Probability of being a blue straggler"),
    "p_white_dwarf": Column("Probability of being a white dwarf"),
    "mass": Column("Mass of the primary, if a member", "solMass"),
    "mass_err": Column("Uncertainty of the mass", "solMass"),
    "mass_ratio": Column("Mean mass ratio, if there is a companion", "", 2),
    "teff": Column("Effective temperature of the primary, if a member", "K", 0),
    "log_g": Column("Surface gravity of the primary, if a member", "dex(cm/s2)", 2),
    "cooling_age_myr": Column("Cooling age, if a white dwarf", "Myr", 1),
    "distance_pc": Column("Distance of the star, if a member", "pc", 1),
    "av": Column("Extinction of the star in V, if a member", "mag"),
    "residual": Column("Widest colour, minus that of a single star of the same mass", "mag"),
    "excluded": Column("Reason for exclusion from the fit"),
}
_SKY_OFFSETS = {
    "x": Column("Offset east of the map's centre", "arcmin"),
    "y": Column("Offset north of the map's centre", "arcmin"),
}
_CATALOG_POSITIONS = {axis: Column(f"Position in {axis}, in the catalog's unit") for axis in "xy"}


def describe_star_columns(fit: Fit) -> dict[str, Column]:
    """Return the metadata of each column of `fit.stars`, in order."""
    columns = _COLUMNS | (_SKY_OFFSETS if fit.is_on_sky else _CATALOG_POSITIONS)
    for name in fit.observables:
        quantity = "Magnitude" if len(parse_observable(name)) == 1 else "Colour"
        columns[name] = Column(f"{quantity} {name}{'' if name in fit.info.bands else ', not fitted'}", "mag")
        columns[f"e_{name}"] = Column(f"Uncertainty of {name}", "mag", 4)
    return {name: columns.get(name, Column(name)) for name in fit.stars}


def reduce_star_precision(stars: pd.DataFrame) -> pd.DataFrame:
    """Convert to float32, which resolves a magnitude to about 1e-6, except for `ra` and `dec`, which need float64."""
    columns = {name: column.array for name, column in stars.items()}
    inferred = list(stars)[: list(stars).index("excluded")]
    for name, values in columns.items():
        if values.dtype.kind == "f" and name not in ("ra", "dec"):
            if name in inferred or name.startswith("e_"):
                values = np.round(np.asarray(values, float), _DECIMALS)
            columns[name] = np.asarray(values, np.float32)
    return pd.DataFrame(columns)
