"""The registry of the model's terms. Its order is the order of a fit's parameters."""

from clusterfit.model.terms import (
    age_spread,
    binaries,
    completeness,
    contamination,
    differential_extinction,
    distance,
    extinction,
    isochrone,
    mass_function,
    photometric_noise,
    scatter,
    systematics,
)

TERMS = (
    isochrone.TERM,
    distance.TERM,
    extinction.TERM,
    binaries.TERM,
    mass_function.TERM,
    scatter.TERM,
    differential_extinction.TERM,
    age_spread.TERM,
    photometric_noise.TERM,
    completeness.TERM,
    contamination.TERM,
    systematics.TERM,
)
