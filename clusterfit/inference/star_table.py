"""The table of per-star results, with one row for every row of the catalog."""

import numpy as np
import pandas as pd

from clusterfit.arrays import FloatArray
from clusterfit.catalog.catalog import Catalog
from clusterfit.membership.result import MembershipResult


def make_star_table(catalog: Catalog, membership: MembershipResult, properties: dict[str, FloatArray]) -> pd.DataFrame:
    """Join the fitted stars' inferred `properties` to the catalog's own columns."""
    sample = membership.sample

    def expand_column(values: FloatArray) -> FloatArray:
        column = np.full(len(catalog), "", object) if values.dtype.kind in "OU" else np.full(len(catalog), np.nan)
        column[sample.rows] = values
        return column

    table = {"row": catalog.rows, "id": catalog.ids}
    table |= {name: expand_column(values) for name, values in properties.items()}
    table["excluded"] = sample.exclusion_reasons
    for index, name in enumerate(sample.observables):
        table[name] = expand_column(sample.values[:, index])
        if sample.has_errors[index]:
            table[f"e_{name}"] = expand_column(np.sqrt(sample.variances[:, index])) + 0 * table[name]
    for name, unfitted in catalog.photometry.items():
        if name not in table and np.isfinite(values := unfitted.values[sample.rows]).any():
            table[name] = expand_column(values)
            if unfitted.errors is not None:
                table[f"e_{name}"] = expand_column(unfitted.errors[sample.rows] + 0 * values)
    if catalog.ra is not None and catalog.dec is not None:
        table |= {"ra": catalog.ra, "dec": catalog.dec}
    if membership.positions is not None:
        table |= {name: expand_column(axis) for name, axis in zip("xy", membership.positions.T, strict=True)}
    table |= {name: measurement.values for name, measurement in catalog.astrometry.items()}
    if velocities := catalog.radial_velocity:
        errors = np.full(len(catalog), np.nan) if velocities.errors is None else velocities.errors
        table |= {"radial_velocity": velocities.values, "radial_velocity_error": errors}
    return pd.DataFrame(table)
