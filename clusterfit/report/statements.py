"""Sentences about a fit, shared by its tables, report and methods paragraph.

A function that returns a list gives no sentence where the subject does not apply.
"""

from collections.abc import Iterable

from clusterfit.plotting.formatting import NO_CLUSTER_MESSAGE, PRIOR_MARK, format_with_error
from clusterfit.result.summary import (
    MAX_PRIOR_FRACTION,
    RARE_CLASSES,
    Summary,
    describe_monitored,
    get_worst_diagnostics,
)

ERRORS_NOTE = "Values are posterior medians. Errors are 68% credible intervals, including systematic errors."
NO_CORRECTIONS_NOTE = "No corrections were applied to the isochrones' colours."
STATUS_MESSAGES = {
    "unreliable": "The model does not describe these stars: do not rely on these values.",
    "not_converged": "The sampler did not converge: do not rely on these values.",
    "no_cluster": NO_CLUSTER_MESSAGE,
}


def describe_status(summary: Summary) -> list[str]:
    """Describe any status other than ok."""
    return [STATUS_MESSAGES[summary.status]] if summary.status in STATUS_MESSAGES else []


def classify_status(summary: Summary) -> tuple[str, str]:
    """Return the severity of the status, as a CSS class, and a sentence."""
    if summary.status != "ok":
        return "error", STATUS_MESSAGES[summary.status]
    if summary.flags:
        return "warning", "The fit converged, but read the warnings before you use it."
    return "ok", "The fit converged, and passed all of its checks."


def describe_data(summary: Summary) -> str:
    """Name the stars, bands and grid, as a phrase."""
    return f"{summary.n_stars:,} stars in {', '.join(summary.bands)} with {summary.grid.name} isochrones"


def describe_fit(summary: Summary) -> list[str]:
    """Describe the star counts, convergence, prior dependence of Z, colour corrections, cuts and evidence."""
    catalog_type = "a raw field" if summary.kind == "field" else "a list of members"
    counts = f"{summary.n_stars:,} of the catalog's {summary.catalog['n_rows']:,} rows were used, as {catalog_type}"
    if not summary.has_cluster:
        return [f"{counts}."]
    sentences = [f"{counts}; about {summary.n_members:,.0f} are members."]
    rare_counts = [(name.replace("_", " "), summary.class_counts.get(name)) for name in RARE_CLASSES]
    if phrases := [f"{count:,} {name}{'s' * (count > 1)}" for name, count in rare_counts if count]:
        sentences.append(f"They include {' and '.join(phrases)}.")
    sentences += [*summary.caveats, _describe_convergence(summary), *describe_z_prior(summary)]
    if summary.corrections:
        sentences.append(f"The isochrone's colours were corrected by up to {summary.corrections.largest:.2f} mag.")
    elif not summary.settings.get("corrections", True):
        sentences.append(NO_CORRECTIONS_NOTE)
    sentences += [*describe_cuts(summary), *describe_complete_range(summary)]
    if evidence := summary.evidence:
        sentences.append(f"Evidence: ln Z = {format_with_error(evidence.log_z, evidence.log_z_err, ' +/- ')}.")
    return sentences


def format_z_prior_fraction(summary: Summary) -> str:
    """Format the fraction of Z that came from its prior, or return an empty string if it is unknown."""
    return "" if summary.z_prior_share is None or not summary.has_cluster else f"{summary.z_prior_share:.0%}"


def describe_z_prior(summary: Summary) -> list[str]:
    """Describe how much of Z came from its prior."""
    return [f"{fraction} of Z came from its prior."] if (fraction := format_z_prior_fraction(summary)) else []


def describe_prior_mark(values: Iterable[object]) -> list[str]:
    """Explain `PRIOR_MARK`, if any of a table's formatted `values` has it."""
    sentence = f"A value marked{PRIOR_MARK} takes over {MAX_PRIOR_FRACTION:.0%} of its precision from its prior."
    return [sentence] if any(PRIOR_MARK in str(value) for value in values) else []


def describe_complete_range(summary: Summary) -> list[str]:
    """State the range in which the mass function was measured, and the assumption."""
    if not (limits := summary.mass_function):
        return []
    return [
        f"The mass function{' and binaries were' if summary.is_free('binary_fraction') else ' was'} measured from "
        f"{limits.n_members:,.0f} members of {limits.min_mass:.3g} to {limits.max_mass:.3g} solar masses "
        f"({limits.band} from {limits.bright_limit:.1f} to {limits.faint_limit:.1f}), where the catalog is assumed "
        "to be complete. The cluster's mass is extrapolated beyond that range."
    ]


def describe_cuts(summary: Summary) -> list[str]:
    """Describe the cuts in the selection function."""
    phrases = [
        cut.words.rstrip(".") + (f" (inferred, with probability {cut.chance:.2f})" if cut.chance < 1 else "")
        for cut in summary.cuts
    ]
    return [f"The selection function includes these cuts: {'; '.join(phrases)}."] if phrases else []


def _describe_convergence(summary: Summary) -> str:
    outcome = "Converged" if summary.converged else "NOT CONVERGED"
    if not summary.has_chains:
        return f"{outcome} (nested sampling)."
    (ess, rhat), monitored = get_worst_diagnostics(summary.parameters), describe_monitored(summary.parameters)
    return f"{outcome}: over {monitored}, the smallest ESS is {ess:,.0f} and the largest R-hat {rhat:.3f}."
