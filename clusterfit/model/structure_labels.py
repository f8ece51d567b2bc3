"""The labels of the cluster's structure and motion, in the order of a table."""

from clusterfit.model.label import Label, make_subscripted_label

_RADII = {
    "half_number_radius": ("Half-number radius", "h"),
    "half_mass_radius": ("Half-mass radius", "hm"),
    "core_radius": ("King core radius", "c"),
    "tidal_radius": ("King tidal radius", "t"),
}
# A radius has no suffix, and is in the catalog's own unit, if the positions are not on the sky.
_RADIUS_UNITS = {"_pc": ("r", "pc"), "_arcmin": (r"\theta", "arcmin"), "": ("r", "")}

STRUCTURE_LABELS = {
    "ra": Label("Right ascension", "RA", "RA", "deg"),
    "dec": Label("Declination", "Dec", "Dec", "deg"),
    "parallax": Label("Mean parallax", "plx", r"$\varpi$", "mas"),
    "pmra": Label("Mean proper motion in RA", "pmRA", r"$\mu_\alpha\cos\delta$", "mas/yr"),
    "pmdec": Label("Mean proper motion in Dec", "pmDec", r"$\mu_\delta$", "mas/yr"),
    "radial_velocity": make_subscripted_label("Radial velocity", "v", "r", "km/s"),
    "U": Label("Velocity toward the Galactic centre", "U", "$U$", "km/s"),
    "V": Label("Velocity along Galactic rotation", "V", "$V$", "km/s"),
    "W": Label("Velocity toward the north Galactic pole", "W", "$W$", "km/s"),
    **{
        name + suffix: make_subscripted_label(description, letter, subscript, unit)
        for suffix, (letter, unit) in _RADIUS_UNITS.items()
        for name, (description, subscript) in _RADII.items()
    },
    "halo_fraction": make_subscripted_label("Fraction of members in a uniform halo", "f", "halo"),
    "jacobi_radius_pc": make_subscripted_label("Jacobi radius", "r", "J", "pc"),
    "relaxation_time_myr": make_subscripted_label("Half-mass relaxation time", "t", "rh", "Myr"),
    "mass_segregation_ratio": make_subscripted_label("Mass segregation ratio", "S", "m"),
}
