"""The bundled photometric systems. A new band needs an entry here, and its curve in isochrones/curves.npz."""

from collections.abc import Iterator
from typing import NamedTuple

from clusterfit.photometry.band import Band, MagnitudeSystem


class _System(NamedTuple):
    """A set of bundled bands.

    Attributes
    ----------
    name : str
    suffix : str
        Appended to a filter's name to give the band's name.
    subscript : str
        Appended to a filter's symbol in a label.
    zero_point : {"Vega", "AB"}
    filters : dict of str to (float, float)
        Each filter's pivot wavelength (micron), and Vega's AB magnitude. Both follow from the filter's curve and
        CALSPEC's Vega, which a test checks. Gaia scales Vega differently, so its entries are the differences of its
        published zero points (Evans et al. 2018; Riello et al. 2021; ESA's ExtPhotSystemDR4 v3.5, on which Vega has
        0.030 mag in each band).
    saturation : float or None
        The survey's bright limit, in mag.
    has_curves : bool
        If False, each band is stored as offsets from the band that has its filter's name.
    """

    name: str
    suffix: str
    subscript: str
    zero_point: MagnitudeSystem
    filters: dict[str, tuple[float, float]]
    saturation: float | None = None
    has_curves: bool = True


_SYSTEMS = (
    _System("Gaia", "", "", "Vega", {"G": (0.622, 0.114), "BP": (0.511, 0.015), "RP": (0.777, 0.356)}),
    _System("2MASS", "", "", "Vega", {"J": (1.235, 0.908), "H": (1.646, 1.388), "Ks": (2.160, 1.860)}),
    _System("Johnson-Cousins", "", "", "Vega", {
        "U": (0.360, 0.766), "B": (0.440, -0.120), "V": (0.550, 0.006), "R": (0.656, 0.202), "I": (0.805, 0.448),
    }),
    _System("SDSS", "_sdss", "SDSS", "AB", {
        "u": (0.356, 0.907), "g": (0.470, -0.111), "r": (0.618, 0.145), "i": (0.749, 0.365), "z": (0.895, 0.525),
    }, saturation=14.5),
    _System("Pan-STARRS", "_ps1", "P1", "AB", {
        "g": (0.485, -0.096), "r": (0.620, 0.146), "i": (0.753, 0.373), "z": (0.867, 0.514), "y": (0.963, 0.553),
    }, saturation=13.5),
    _System("Gaia DR2", "_dr2", "DR2", "Vega", {"G": (0.625, 0.100), "BP": (0.505, 0.037), "RP": (0.774, 0.354)}),
    _System("Gaia DR4", "_dr4", "DR4", "Vega", {
        "G": (0.621, 0.092), "BP": (0.512, -0.014), "RP": (0.779, 0.353),
    }, has_curves=False),
    _System("HST ACS", "_acs", "ACS", "Vega", {
        "F435W": (0.433, -0.115), "F475W": (0.475, -0.107), "F555W": (0.536, -0.010), "F606W": (0.592, 0.086),
        "F625W": (0.631, 0.166), "F775W": (0.769, 0.398), "F814W": (0.806, 0.433), "F850LP": (0.904, 0.528),
    }),
    _System("HST WFC3", "_wfc3", "WFC3", "Vega", {
        "F275W": (0.271, 1.481), "F336W": (0.335, 1.163), "F390W": (0.392, 0.201), "F438W": (0.432, -0.165),
        "F475W": (0.477, -0.106), "F555W": (0.531, -0.029), "F606W": (0.589, 0.082), "F625W": (0.626, 0.153),
        "F814W": (0.803, 0.428), "F105W": (1.055, 0.661), "F110W": (1.153, 0.776), "F125W": (1.249, 0.921),
        "F140W": (1.392, 1.097), "F160W": (1.537, 1.274),
    }),
    _System("HST WFPC2", "_wfpc2", "WFPC2", "Vega", {
        "F336W": (0.334, 1.161), "F439W": (0.431, -0.159), "F450W": (0.456, -0.096), "F555W": (0.544, -0.005),
        "F606W": (0.600, 0.100), "F675W": (0.672, 0.245), "F814W": (0.801, 0.426),
    }),
    _System("JWST NIRCam", "_nircam", "NIRCam", "Vega", {
        "F070W": (0.705, 0.295), "F090W": (0.902, 0.522), "F115W": (1.154, 0.795), "F140M": (1.405, 1.125),
        "F150W": (1.501, 1.228), "F150W2": (1.672, 1.255), "F162M": (1.627, 1.375), "F182M": (1.845, 1.583),
        "F200W": (1.988, 1.700), "F210M": (2.096, 1.806), "F250M": (2.503, 2.142), "F277W": (2.776, 2.325),
        "F300M": (2.996, 2.485), "F322W2": (3.247, 2.572), "F335M": (3.362, 2.711), "F356W": (3.565, 2.814),
        "F360M": (3.623, 2.861), "F410M": (4.083, 3.101), "F430M": (4.281, 3.199), "F444W": (4.402, 3.236),
        "F460M": (4.630, 3.362), "F480M": (4.817, 3.436),
    }),
    _System("Roman", "_roman", "Roman", "AB", {
        "F062": (0.628, 0.145), "F087": (0.872, 0.498), "F106": (1.062, 0.669), "F129": (1.284, 0.964),
        "F146": (1.434, 1.030), "F158": (1.580, 1.310), "F184": (1.838, 1.571), "F213": (2.131, 1.832),
    }),
    _System("Rubin", "_lsst", "LSST", "AB", {
        "u": (0.371, 0.591), "g": (0.479, -0.103), "r": (0.621, 0.147), "i": (0.755, 0.375),
        "z": (0.867, 0.514), "y": (0.975, 0.561),
    }),
    _System("Euclid", "_euclid", "E", "AB", {
        "VIS": (0.725, 0.285), "Y": (1.080, 0.696), "J": (1.364, 1.060), "H": (1.768, 1.495),
    }),
    _System("DECam", "_decam", "DECam", "AB", {
        "u": (0.381, 0.313), "g": (0.481, -0.098), "r": (0.642, 0.186), "i": (0.781, 0.416),
        "z": (0.917, 0.526), "Y": (0.990, 0.581),
    }),
    _System("SkyMapper", "_skymapper", "SM", "AB", {
        "u": (0.349, 1.084), "v": (0.384, 0.289), "g": (0.508, -0.065), "r": (0.614, 0.130),
        "i": (0.777, 0.411), "z": (0.915, 0.534),
    }),
    _System("VISTA", "_vista", "VISTA", "Vega", {
        "Z": (0.879, 0.518), "Y": (1.022, 0.613), "J": (1.253, 0.936), "H": (1.643, 1.383), "Ks": (2.152, 1.848),
    }, saturation=12.0),
    _System("UKIDSS", "_ukidss", "UKIDSS", "Vega", {
        "J": (1.250, 0.935), "H": (1.636, 1.376), "K": (2.206, 1.897),
    }, saturation=12.0),
    _System("WISE", "", "", "Vega", {"W1": (3.368, 2.694), "W2": (4.618, 3.334)}),
    _System("IRAC", "", "", "Vega", {
        "IRAC1": (3.551, 2.811), "IRAC2": (4.496, 3.284), "IRAC3": (5.724, 3.772), "IRAC4": (7.884, 4.413),
    }),
    _System("Stromgren", "_stromgren", "Str", "Vega", {
        "u": (0.345, 1.126), "v": (0.411, -0.146), "b": (0.467, -0.158), "y": (0.548, 0.003),
    }),
)  # fmt: skip
# Stromgren standards give Vega V = 0.03, b-y = 0.003, m1 = 0.157, c1 = 1.088 (Hauck & Mermilliod 1998).
VEGA_MAGNITUDES = {"y_stromgren": 0.030, "b_stromgren": 0.033, "v_stromgren": 0.193, "u_stromgren": 1.441}
_SYMBOLS = {"BP": r"G_\mathrm{BP}", "RP": r"G_\mathrm{RP}", "Ks": r"K_\mathrm{s}"}


def iter_bundled_bands() -> Iterator[Band]:
    """Yield every bundled band, in the order of `_SYSTEMS`."""
    for system in _SYSTEMS:
        for filter_name, (wavelength_um, ab_minus_vega) in system.filters.items():
            yield Band(
                name=filter_name + system.suffix,
                system=system.name,
                wavelength_um=wavelength_um,
                label=_format_label(filter_name, system.subscript),
                filter=filter_name,
                zero_point=system.zero_point,
                ab_minus_vega=round(ab_minus_vega - VEGA_MAGNITUDES.get(filter_name + system.suffix, 0), 3),
                saturation=system.saturation,
                base_band=None if system.has_curves else filter_name,
            )


def _format_label(filter_name: str, subscript: str) -> str:
    """Format a band's mathtext label: a single letter in italics, and a longer name upright."""
    symbol = _SYMBOLS.get(filter_name, filter_name if len(filter_name) == 1 else rf"\mathrm{{{filter_name}}}")
    if not subscript:
        return symbol
    return symbol[:-1] + f",{subscript}}}" if filter_name in _SYMBOLS else rf"{symbol}_\mathrm{{{subscript}}}"
