"""The members' distribution on the sky, measured after the isochrone fit. Lengths are in the positions' units."""
