"""The fitted model as plain arrays, so that figures need neither the catalog nor the grid."""

# The netCDF dimensions of each array. `observable` indexes `Summary.bands`, and `band` their list_bands().
PLOT_DATA_DIMENSIONS = {
    "isochrone": ("knot", "band"),  # the best fit, with the fitted corrections to the models' colours
    "isochrone_mass": ("knot",),
    "isochrone_draws": ("sample", "sample_knot", "band"),  # the same for posterior draws, padded with NaN
    "grid_isochrone": ("point", "band"),  # the best fit, without corrections
    "reddening": ("band",),  # per magnitude of A_V
    "limits": ("limit",),  # bright and faint, in the first observable
    "member_shares": ("cell",),  # weights of the members' Gaussian mixture, before photometric uncertainties
    "member_means": ("cell", "observable"),
    "member_covariances": ("cell", "observable", "observable_2"),
    "member_masses": ("cell",),
    "member_mass_ratios": ("cell",),  # 0 for single stars
    "member_systems": ("cell",),  # the weights for a complete catalog
    "footprint": ("x_pixel", "y_pixel"),  # only for raw fields with positions
    "footprint_corner": ("xy",),
    "footprint_pixel": ("xy",),
    "king_centre": ("xy",),
}
