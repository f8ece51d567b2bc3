"""The properties of a photometric band."""

from dataclasses import dataclass
from typing import Literal

from clusterfit.citations import PHOTOMETRIC_SYSTEMS, Publication

MagnitudeSystem = Literal["Vega", "AB"]

_MIN_INFRARED_WAVELENGTH_UM = 1.0  # the red limit of silicon detectors
_MAX_ULTRAVIOLET_WAVELENGTH_UM = 0.4  # the Balmer jump and line blanketing below it are hard to model and calibrate
_ZERO_POINT_ERRORS_MAG = {"Gaia": 0.005, "Gaia DR2": 0.005, "Gaia DR4": 0.005, "2MASS": 0.012}  # empirical
_DEFAULT_ZERO_POINT_ERROR_MAG, _ULTRAVIOLET_ZERO_POINT_ERROR_MAG = 0.02, 0.06  # empirical


@dataclass(frozen=True)
class Band:
    """A photometric band.

    Attributes
    ----------
    name : str
        The unique name, such as "F555W_acs".
    system : str
        The photometric system, such as "HST ACS".
    wavelength_um : float
        The pivot wavelength, in micron.
    label : str
        The symbol, in matplotlib mathtext.
    filter : str
        The name within the system, such as "F555W".
    zero_point : {"Vega", "AB"}
        The band's conventional magnitude system, in which model magnitudes are given.
    ab_minus_vega : float
        A star's AB magnitude minus its Vega magnitude.
    saturation : float or None
        The magnitude brighter than which the survey's photometry is unreliable.
    base_band : str or None
        For a band with no bundled transmission curve, the band from which it is stored as offsets.
    """

    name: str
    system: str
    wavelength_um: float
    label: str
    filter: str
    zero_point: MagnitudeSystem
    ab_minus_vega: float
    saturation: float | None = None
    base_band: str | None = None

    @property
    def is_infrared(self) -> bool:
        return self.wavelength_um > _MIN_INFRARED_WAVELENGTH_UM

    @property
    def is_gaia(self) -> bool:
        return self.system.startswith("Gaia")

    @property
    def is_hst_or_jwst(self) -> bool:
        """Their cameras share filter names, and their catalogs use several magnitude systems."""
        return self.system.startswith(("HST", "JWST"))

    @property
    def has_one_calibration(self) -> bool:
        """Whether one instrument with one calibration measures the band, as for Gaia and 2MASS.

        Other photometry is tied to standard stars per night or per detector.
        """
        return self.system in _ZERO_POINT_ERRORS_MAG

    @property
    def zero_point_error(self) -> float:
        """The typical offset between model and observed magnitudes, in mag."""
        if self.wavelength_um < _MAX_ULTRAVIOLET_WAVELENGTH_UM:
            return _ULTRAVIOLET_ZERO_POINT_ERROR_MAG
        return _ZERO_POINT_ERRORS_MAG.get(self.system, _DEFAULT_ZERO_POINT_ERROR_MAG)

    @property
    def citation(self) -> tuple[Publication, ...]:
        """The papers that describe the survey or instrument; empty for a user-defined band."""
        return PHOTOMETRIC_SYSTEMS.get(self.system, ())
