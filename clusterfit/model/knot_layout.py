"""The columns of the packed isochrone grid, and the derivatives that a knot carries.

A knot is a single star at the end of a segment of the isochrone.
"""

from clusterfit.kernel.simd import WIDTH

SHAPE_COUNT = WIDTH  # basis functions of the corrections along the isochrone
# A row holds these columns; the basis functions; each band's absolute magnitude, then each of its extinction
# coefficients; and ln mass, radius and temperature if the fit has stellar constraints.
LOG_MASS, COOL_PROFILE, EVOLVED_PROFILE, LATE_DWARF_SCATTER, MAGNITUDE_RATE, COLOUR_RATE, FIRST_SHAPE = range(7)
PHOTOMETRY = FIRST_SHAPE + SHAPE_COUNT
GIANT_SHAPE = PHOTOMETRY - 1
# A knot's row has a value and the first two derivatives. Its apparent magnitudes have all four.
VALUE, D_MH, D_LOGAGE, D_AV, D_RV = range(5)
ROW_PLANES, MAGNITUDE_PLANES = 3, 5
