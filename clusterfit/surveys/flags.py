"""The meaning of each status and flag, for the survey's page. docs/results.md gives their criteria."""

MEANINGS = {
    "ok": "The fit converged, and the model describes the stars. It may still have flags.",
    "unreliable": "The model does not describe the stars: do not rely on the values.",
    "not_converged": "The chains reached their maximum length before they converged.",
    "no_cluster": "No cluster was detected, so nothing was measured.",
    "failed": "The fit did not finish.",
    "grid_edge": "A main parameter's posterior is truncated by the edge of the grid.",
    "prior_bound": "A main parameter's posterior is truncated by a bound of its prior.",
    "several_modes": "A main parameter has separate solutions.",
    "z_from_prior": "The stars barely constrain the metallicity, so its posterior is close to its prior.",
    "no_turn_off": "Hardly any member lies near the turn-off, so the age is weakly constrained.",
    "poor_fit": "Many members lie where the model predicts few.",
    "impossible_colours": "The stars are bluer than any model star, as with swapped bands or AB magnitudes.",
    "two_clusters": "The stars form two separate groups, on the sky or in their astrometry.",
    "parallax_conflict": "The photometry and the parallax give different distances.",
    "prior_conflict": "The stars need a value that a prior or the grid excludes.",
    "multiple_populations": "Stars of different ages explain the diagram better than one isochrone.",
    "no_members": "Fewer than five stars lie on the isochrone.",
    "off_isochrone": "Over half of the most probable members lie off the isochrone.",
    "far_in_prior": "A correction, the binary fraction or a scatter lies over five sigma from its prior's mean.",
}
