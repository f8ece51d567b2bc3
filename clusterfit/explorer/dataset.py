"""The stars that the explorer shows, from a catalog or from a fit."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from clusterfit.catalog.catalog import Catalog
from clusterfit.errors import InputError
from clusterfit.photometry.bands import list_bands
from clusterfit.photometry.extinction import DEFAULT_RV
from clusterfit.plotting.fit.diagram.axes import choose_colour, count_stars, list_colours, select_cmd_axes
from clusterfit.plotting.fit.diagram.data import Diagram
from clusterfit.plotting.fit.diagram.projection import project_stars
from clusterfit.report.result import Result

_INITIAL_VALUES = {"logage": 8.5, "mh": 0.0, "distance_modulus": 10.0, "ebv": 0.1}  # a typical open cluster


@dataclass(frozen=True)
class Dataset:
    """A cluster's stars, and where the sliders start.

    Attributes
    ----------
    name : str
        The cluster's name.
    stars : pandas.DataFrame
        `id`, `p_member`, `p_isochrone`, and each observable with any uncertainty, named as in stars.ecsv.
    observables : list of str
        The bands and colours in `stars`.
    values : dict of str to float
        `logage`, `mh`, `distance_modulus` and `ebv`.
    rv : float
        R_V, which converts `ebv` to A_V.
    result : Result, optional
        The fit that `stars` came from.
    """

    name: str
    stars: pd.DataFrame
    observables: list[str]
    values: dict[str, float]
    rv: float = DEFAULT_RV
    result: Result | None = None

    @classmethod
    def from_catalog(cls, name: str, catalog: Catalog) -> Dataset:
        """Take every star as a member, and start at the distance of any median parallax."""
        stars = pd.DataFrame({"id": catalog.ids, "p_member": 1.0, "p_isochrone": 0.0})
        for observable, measurement in catalog.photometry.items():
            stars[observable] = measurement.values
            if measurement.errors is not None:
                stars[f"e_{observable}"] = measurement.errors
        values = dict(_INITIAL_VALUES)
        if catalog.parallax and (parallax_mas := pd.Series(catalog.parallax.values).median()) > 0:
            values["distance_modulus"] = float(10 - 5 * np.log10(parallax_mas))
        return cls(name, stars, list(catalog.photometry), values)

    @classmethod
    def from_result(cls, result: Result) -> Dataset:
        """Start at the fit's model values, if it found a cluster."""
        values, rv = dict(_INITIAL_VALUES), result.get_model_median("rv")
        if result.info.has_cluster:
            values = {name: result.get_model_median(name) for name in ("logage", "mh", "distance_modulus")}
            values["ebv"] = result.get_model_median("av") / rv
        return cls(result.name, result.stars, result.observables, values, rv, result)

    @cached_property
    def magnitudes(self) -> list[str]:
        """The bands that can be the y axis."""
        return [band for band in list_bands(self.observables) if count_stars(self, [band])]

    @cached_property
    def colours(self) -> list[str]:
        """The colours that can be the x axis."""
        return [colour for colour in list_colours(self.observables) if count_stars(self, [colour])]

    def select_default_axes(self) -> tuple[str, str]:
        """Select a colour and a magnitude, or raise `InputError` if the stars lack either."""
        if self.result:
            return select_cmd_axes(self.result)[0]
        if not self.magnitudes or not self.colours:
            observable_names = ", ".join(self.observables) or "none"
            raise InputError(
                f"A diagram needs a magnitude and a colour, but the bands are: {observable_names}. See --column."
            )
        colour = choose_colour(self, self.observables)
        return colour, max(self.magnitudes, key=lambda band: count_stars(self, [colour, band]) > 0)

    def check_axes(self, colour: str, magnitude: str) -> None:
        """Raise `InputError` unless the stars have `colour` and `magnitude`."""
        for name, choices in (colour, self.colours), (magnitude, self.magnitudes):
            if name not in choices:
                raise InputError(f"The stars do not have {name!r}. Choose from {', '.join(choices)}.")

    def build_diagram(self, colour: str, magnitude: str) -> Diagram:
        """Build the diagram of the stars, without curves."""
        self.check_axes(colour, magnitude)
        has_membership = bool(self.result and self.result.info.has_cluster)
        return replace(project_stars(self.stars, self.observables, colour, magnitude), has_membership=has_membership)
