"""The data of a finished fit, from which its tables and figures are made."""

from __future__ import annotations  # so that inspect.signature works without importing astropy

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from clusterfit.arrays import FloatArray
from clusterfit.errors import InputError
from clusterfit.photometry.bands import list_bands, normalize_observable, parse_observable
from clusterfit.result.passbands import restore_passbands
from clusterfit.result.summary import MAIN_PARAMETERS, Summary

if TYPE_CHECKING:
    from astropy.table import Table

Names = str | Sequence[str] | None  # a list, or one comma-separated string


def split_names(names: str | Sequence[str]) -> list[str]:
    """Convert a comma-separated string or a sequence to a list of stripped names."""
    return [name.strip() for name in (names.split(",") if isinstance(names, str) else names)]


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """The data of a finished fit. `clusterfit.Result` adds its tables and figures.

    Attributes
    ----------
    info : Summary
        The content of summary.json, with typed fields.
    draws : dict of str to ndarray, shape (n_chains, n_steps)
        Posterior draws of each parameter in each parameterization, in natural units. These are the model
        values, without the stellar models' systematic uncertainty.
    total_draws : dict of str to ndarray, shape (n_chains, n_steps)
        Draws that include the systematic uncertainty, for the parameters that have one.
    log_probs : ndarray, shape (n_chains, n_steps)
        The log-posterior of each draw.
    stars : pandas.DataFrame
        The content of stars.ecsv: one row for each row of the catalog.
    plot_data : dict of str to ndarray
        The fitted model, for figures. `clusterfit.result.plot_data` lists the keys and dimensions.
    """

    info: Summary
    draws: dict[str, FloatArray]
    total_draws: dict[str, FloatArray]
    log_probs: FloatArray
    stars: pd.DataFrame
    plot_data: dict[str, FloatArray]

    @property
    def observables(self) -> list[str]:
        """The bands and colours in `stars`: those that were fitted, then the catalog's others."""
        measured = list(self.stars)[list(self.stars).index("excluded") :]
        return list(dict.fromkeys([*self.info.bands, *filter(measured.__contains__, self.info.catalog["bands"])]))

    @property
    def is_on_sky(self) -> bool:
        """Whether the stars' `x` and `y` are offsets east and north in arcmin, and not the catalog's coordinates."""
        return "ra" in self.stars

    @property
    def chain_groups(self) -> dict[str, dict[str, FloatArray]]:
        """The arrays (n_chains, n_steps) of each of ArviZ's groups. Fixed parameters are omitted."""
        free = {name: values for name, values in self.draws.items() if self.info.is_free(name)}
        return {"posterior": free, "posterior_total": self.total_draws, "sample_stats": {"lp": self.log_probs}}

    def normalize_names(self, names: str | Sequence[str]) -> list[str]:
        """Return the canonical names of bands and colours. This fit's user-defined bands need no registration."""
        canonical = {band.lower(): band for band in list_bands(self.observables)}

        def normalize_name(name: str) -> str:
            parts = [canonical.get(part.strip().lower(), "") for part in name.split("-")]
            return "-".join(parts) if all(parts) and len(set(parts)) == len(parts) < 3 else normalize_observable(name)

        return [normalize_name(name) for name in split_names(names)]

    def isochrone(self, bands: Names = None, corrected: bool = False) -> Table:
        """Return the fitted isochrone in apparent magnitudes.

        Parameters
        ----------
        bands : str or sequence of str, optional
            Bands and colours, such as "B,V,B-V". By default, those that were fitted.
        corrected : bool
            If False, interpolate the grid at the medians of `draws`, in any bands. If True, include the
            fitted corrections to the models' colours, which exist only for the fitted bands.

        Returns
        -------
        astropy.table.Table
            `initial_mass` in solar masses, and each of `bands` in mag. Without `corrected`, it also has
            `log_teff`, `log_l` and `log_g`.

        Raises
        ------
        InputError
            If the fit found no cluster, or `corrected` is True and a band was not fitted.
        """
        from astropy.table import Table

        if not self.info.has_cluster:
            raise InputError(f"No cluster was found in {self.info.name}, so it has no isochrone.")
        names = self.normalize_names(bands or self.info.bands)
        frame = self._get_corrected_isochrone(names) if corrected else self.interpolate_grid_isochrone(names)
        table = Table.from_pandas(frame, units={"initial_mass": "solMass", **dict.fromkeys(names, "mag")})
        table.meta.update(name=self.info.name, grid=self.info.grid.name, corrected=corrected)
        return table

    def interpolate_grid_isochrone(
        self, names: Sequence[str], grid: str | None = None, **values: float
    ) -> pd.DataFrame:
        """Interpolate an isochrone at the medians of `draws`, without the fitted corrections.

        Parameters
        ----------
        names : sequence of str
            Bands and colours.
        grid : str, optional
            A bundled grid's name, or a path. By default, the fit's grid.
        **values : float
            Overrides of `mh` (dex), `logage` (log10 years), `distance_modulus` (mag), `av` (mag) or `rv`.

        Returns
        -------
        pandas.DataFrame
            `initial_mass`, `log_teff`, `log_l` and `log_g`, and each of `names` in apparent magnitudes.
        """
        # Imported here, so that reading a fit does not load numba
        from clusterfit.grids.interpolation import interpolate_isochrone
        from clusterfit.grids.loading import load_grid

        restore_passbands(self.plot_data)
        observables = [normalize_observable(name) for name in names]
        parameters = [values.get(name, self.get_model_median(name)) for name in (*MAIN_PARAMETERS, "rv")]
        return interpolate_isochrone(load_grid(grid or self.info.settings["grid"]), observables, *parameters)

    def get_model_median(self, name: str) -> float:
        """Return the median of `draws[name]`: the model value, without systematics. `rv` defaults to the grid's."""
        if name in self.draws:
            return float(np.median(self.draws[name]))
        return self.info.parameters[name].median if name in self.info.parameters else self.info.grid.r_v

    def _get_corrected_isochrone(self, names: list[str]) -> pd.DataFrame:
        fitted = dict(zip(list_bands(self.info.bands), self.plot_data["isochrone"].T, strict=True))
        if unfitted := [band for band in list_bands(names) if band not in fitted]:
            raise InputError(
                f"{unfitted[0]} was not fitted, so it has no corrected isochrone. "
                f"Choose among {', '.join(fitted)}, or use corrected=False."
            )
        columns = {name: sum(sign * fitted[band] for band, sign in parse_observable(name).items()) for name in names}
        return pd.DataFrame({"initial_mass": self.plot_data["isochrone_mass"], **columns}).dropna()
