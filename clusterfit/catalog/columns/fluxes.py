"""Convert flux densities to AB magnitudes, after which they are mapped like any other magnitudes."""

import re
from dataclasses import replace

import numpy as np

from clusterfit.catalog.columns.column import Column
from clusterfit.catalog.columns.names import Heading, is_recognized_name, list_value_headings, parse_heading
from clusterfit.catalog.columns.units import get_jansky_factor
from clusterfit.catalog.gaia import MAG_PER_RELATIVE_FLUX

_AB_MAGNITUDE_OF_JANSKY = 8.9
_RUBIN_FLUX = re.compile(r"(?i)[ugrizy]_psfFlux")  # in nJy by Rubin's schema, which a CSV file omits


def get_flux_factor(heading: Heading, unit: str) -> float | None:
    """Return the factor that converts a column to Jy, or None if it is not a flux density."""
    return get_jansky_factor(unit or ("nJy" if _RUBIN_FLUX.fullmatch(heading.text) else ""))


def convert_fluxes(columns: list[Column]) -> list[Column]:
    """Replace each flux density in `columns`, and its uncertainty, with a column in mag that is named as one."""
    factors = {column.index: factor for column in columns if (factor := get_flux_factor(column.heading, column.unit))}
    fluxes = {(c.heading.base_name, c.heading.tags): c for c in columns if c.index in factors}
    converted = []
    for column in columns:
        keys = [(heading.base_name, heading.tags) for heading, _ in list_value_headings(column.heading)]
        if flux := next(filter(None, map(fluxes.get, keys)), None):
            relative_errors = column.values / np.where(flux.values > 0, flux.values, np.nan)
            values = MAG_PER_RELATIVE_FLUX * relative_errors * factors.get(column.index, factors[flux.index])
            name, unit, values = f"e_{_rename_as_magnitude(flux.heading.text)}", "mag", values / factors[flux.index]
        elif column.index in factors:
            janskys = np.where(column.values > 0, column.values, np.nan) * factors[column.index]
            values = np.where(np.isinf(janskys), janskys, _AB_MAGNITUDE_OF_JANSKY - 2.5 * np.log10(janskys))
            name, unit = _rename_as_magnitude(column.heading.text), "mag(AB)"
        else:
            converted.append(column)
            continue
        numbers = replace(column.numbers, values=values)
        converted.append(Column(column.index, column.label, parse_heading(name), unit, numbers, is_from_flux=True))
    return converted


def _rename_as_magnitude(name: str) -> str:
    """Return the name of a flux's magnitude: "g_psfFlux" -> "g_psfMag", "F3.6" -> "mag3.6", "F200W" -> "F200W"."""
    if _RUBIN_FLUX.fullmatch(name):
        return f"{name[0].lower()}_psfMag"
    renamed = re.sub("(?i)flux", "mag", name)
    prefixed = re.sub("^[FS]_?", "mag", name)
    return prefixed if is_recognized_name(prefixed) and not is_recognized_name(renamed) else renamed
