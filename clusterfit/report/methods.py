"""The methods paragraph of a fit, and the publications that it cites."""

import re
from collections.abc import Sequence
from itertools import chain

from clusterfit import citations
from clusterfit.bundled import BUNDLED_GRIDS
from clusterfit.citations import EXTINCTION_CURVE, NAUTILUS, Publication
from clusterfit.model.labels import get_label
from clusterfit.photometry.band import Band
from clusterfit.photometry.bands import format_math_label, get_band, list_bands
from clusterfit.plotting.formatting import format_with_error, has_colour_corrections, sanitize_text
from clusterfit.report.markup import escape_latex_prose
from clusterfit.report.priors import describe_prior
from clusterfit.report.statements import (
    NO_CORRECTIONS_NOTE,
    describe_complete_range,
    describe_cuts,
    describe_status,
    describe_z_prior,
)
from clusterfit.result.summary import (
    HEADLINE_PARAMETERS,
    MAIN_PARAMETERS,
    MAX_PRIOR_FRACTION,
    Summary,
    describe_monitored,
    join_with_and,
)
from clusterfit.sampling import MAX_RHAT

_CITATION_MARKER = "\0([0-9]+)\0"  # an index into Methods._citations; sanitize_text keeps it out of users' text
_LATEX_FORMULAS = {symbol: f"${symbol}$" for symbol in ("A_V", "R_V", "E(B-V)", "(m-M)_0", "Z")}
_LATEX_FORMULAS |= {"R-hat": r"$\hat{R}$", "Student's t": "Student's $t$", "clusterfit": r"\texttt{clusterfit}"}
_OPTIONAL_TERMS = {
    "binary_fraction": "unresolved binaries",
    "age_spread": "a spread in age",
    "av_spread": "differential extinction",
    "scatter": "intrinsic scatter",
    "outlier_fraction": "outlying members",
    "field_fraction": "field contamination",
}
_SCALED_PRIORS = {
    "age_spread": "The prior on the spread in log age was scaled with age, and is widest for young clusters.",
    "av_spread": "The prior on the differential extinction is that at A_V = 1, and was scaled linearly with A_V.",
}
_ERROR_UNITS = {
    "mh": "dex in [M/H]",
    "logage": "dex in age",
    "distance_modulus": "mag in distance modulus",
    "av": "mag in A_V",
}
_PHOTOMETRIC_CORRECTIONS = {
    "gaia_dr2_saturation": ("Gaia's saturation of bright stars", citations.GAIA_DR2_PHOTOMETRY),
    "gaia_dr3_saturation": ("Gaia's saturation of bright stars", citations.GAIA_DR3_PHOTOMETRY),
    "gaia_edr3_g": ("EDR3's bias in G of two- and six-parameter solutions", citations.GAIA_DR3_PHOTOMETRY),
    "sdss_ab": ("the offsets of SDSS u and z from the AB system", ()),
}
_ZERO_POINT_SOURCES = {
    "lindegren2018": ("DR2's global value", citations.GAIA_DR2_ASTROMETRY),
    "lindegren2021": ("the mean of the per-star values", citations.GAIA_DR3_PARALLAX_BIAS),
    "tentative_parallax_bias": ("the mean of DR4's tentative parallax bias", ()),
}
_ASTROMETRIC_INPUTS = {"pmra": "proper motions", "parallax": "parallaxes"}
_ALTERNATIVE_FORMS = ("z", "logage", "distance_modulus", "ebv")  # of headline parameters, which are named once
_MAX_TEMPERED_FRACTION = 0.99  # effective over actual members; empirical: above it, tempering is negligible
_PROPOSALS = {
    "transport": "rotations in a transport map fitted during the warm-up",
    # In fits saved with formats 1 and 2
    "hamiltonian": "Hamiltonian trajectories",
    "mode_jump": "jumps between any separate modes",
    "quantile_rotation": "rotations of the main parameters' quantiles",
}


def _lower_initial(description: str) -> str:
    """Make the first letter lower case, unless it begins a person's name."""
    return description if description.startswith(("King", "Jacobi")) else description[0].lower() + description[1:]


class Methods:
    """A description of how a fit was made, for the methods section of a paper.

    Parameters
    ----------
    summary : Summary
        The fit's summary.

    Attributes
    ----------
    paragraph : str
        The description, with citations in author-year form.
    latex : str
        The same as LaTeX, with natbib's citations of the keys in `bibtex`.
    bibtex : str
        A BibTeX entry for each publication that `paragraph` cites.
    """

    def __init__(self, summary: Summary) -> None:
        self._summary, self._citations = summary, list[Sequence[Publication]]()
        sentences = [self._describe_data(), *self._describe_photometric_corrections()]
        sentences += [*self._describe_membership(), *self._describe_parallax()]
        sentences += [*self._describe_likelihood(), *self._describe_stellar_constraints(), *self._describe_tempering()]
        sentences += [*describe_cuts(summary), *self._describe_colour_corrections()]
        sentences += [*self._describe_priors(), *describe_z_prior(summary)]
        sentences += [self._describe_sampler(), self._describe_errors()] if summary.has_cluster else []
        sentences += [*self._describe_second_stage(), *self._describe_structure(), *self._describe_prior_dominated()]
        sentences += [*self._describe_white_dwarfs(), *summary.caveats, *describe_status(summary)]
        text = " ".join(sentences)
        self.paragraph = re.sub(_CITATION_MARKER, self._format_citation, text)
        self.latex = self._format_latex(text)
        self.bibtex = "\n".join(publication.format_bibtex() for publication in dict.fromkeys(chain(*self._citations)))

    def _cite_sources(self, phrase: str, publications: Sequence[Publication]) -> str:
        """Append a `_CITATION_MARKER` to `phrase`, and record the `publications` that it stands for."""
        self._citations.append(publications)
        return f"{phrase} \0{len(self._citations) - 1}\0" if publications else phrase

    def _format_citation(self, marker: re.Match[str]) -> str:
        return f"({'; '.join(map(str, self._citations[int(marker[1])]))})"

    def _format_latex(self, text: str) -> str:
        bands = [band for band in list_bands(self._summary.bands) if "_" in band]
        formulas = _LATEX_FORMULAS | {band: format_math_label(band) for band in bands}
        for marker in re.finditer(_CITATION_MARKER, text):
            formulas[marker[0]] = rf"\citep{{{','.join(source.key for source in self._citations[int(marker[1])])}}}"
        return escape_latex_prose(text, formulas)

    def _describe_data(self) -> str:
        summary, bands_by_system = self._summary, dict[str, list[Band]]()
        for band in map(get_band, list_bands(summary.bands)):
            bands_by_system.setdefault(band.system, []).append(band)
        systems = []
        for system, bands in bands_by_system.items():
            label, publications = system, bands[0].citation
            if system == "Gaia":
                release = "EDR3" if summary.procedure.gaia_release == "EDR3" else "DR3"
                label, publications = f"Gaia {release}", citations.GAIA_RELEASES[release]
            names = (band.filter for band in bands)
            systems.append(self._cite_sources(f"{label} {', '.join(names)}", publications))
        name, bundled = sanitize_text(summary.grid.name), BUNDLED_GRIDS.get(summary.settings["grid"])
        uncited = f"the isochrones in {name} [cite them here]"
        grid = self._cite_sources(f"{name} isochrones", bundled.citations) if bundled else uncited
        return (
            f"We fitted {grid} to {summary.n_stars:,} stars of {sanitize_text(summary.name)} "
            f"in {join_with_and(systems)}, with clusterfit {summary.clusterfit}."
        )

    def _describe_membership(self) -> list[str]:
        summary, structure = self._summary, self._summary.structure
        inputs = ["a King profile on the sky"] * bool(summary.king_radii)
        inputs += [phrase for key, phrase in _ASTROMETRIC_INPUTS.items() if key in structure]
        if summary.procedure.used_catalog_membership:
            sentences = ["The catalog's membership probabilities served as priors."]
        else:
            sentences = [f"Prior membership probabilities came from {join_with_and(inputs)}."] if inputs else []
        if structure.keys() & {"parallax", "pmra"}:
            release = summary.procedure.gaia_release or ""
            publications = citations.GAIA_RELEASES.get(release, citations.GAIA_MISSION)
            label = f"Gaia {release}".strip()
            sentences.append(self._cite_sources(f"The astrometry was treated as that of {label}", publications) + ".")
        return sentences

    def _describe_parallax(self) -> list[str]:
        procedure, structure = self._summary.procedure, self._summary.structure
        if procedure.parallax is None:
            return []
        parallax = format_with_error(procedure.parallax, structure["parallax_error"])
        sentences = [f"The members' mean parallax, {parallax} mas, constrained the distance."]
        if zero_point := structure.get("parallax_zero_point", self._summary.settings.get("parallax_zero_point")):
            source = _ZERO_POINT_SOURCES.get(procedure.parallax_zero_point_source or "")
            origin = f", {self._cite_sources(*source)}," if source else ""
            sentences.append(f"A zero point of {zero_point:.2g} mas{origin} had been subtracted from it.")
        else:
            sentences.append("No zero point was subtracted from it.")
        if (offset := structure["parallax"] - procedure.parallax) > 1e-9:  # in fits of release 0.2.0
            sentences.append(f"It had also been reduced by {offset:.2g} mas.")
        return sentences

    def _describe_photometric_corrections(self) -> list[str]:
        names = self._summary.procedure.photometric_corrections
        causes = [self._cite_sources(*_PHOTOMETRIC_CORRECTIONS[name]) for name in names]
        return [f"The photometry was corrected for {join_with_and(causes)}."] if causes else []

    def _describe_white_dwarfs(self) -> list[str]:
        if "white_dwarf" not in self._summary.procedure.stellar_classes:
            return []
        tracks = self._cite_sources("hydrogen-atmosphere cooling tracks", citations.WHITE_DWARF_COOLING)
        relation = self._cite_sources("an initial-final mass relation", citations.INITIAL_FINAL_MASS_RELATION)
        return [f"After the fit, the stars were tested for white dwarfs with {tracks} and {relation}."]

    def _describe_likelihood(self) -> list[str]:
        terms = [phrase for name, phrase in _OPTIONAL_TERMS.items() if self._summary.has_component(name)]
        terms = ["photometric errors", *terms]
        if self._summary.has_component("fade") or any(n.startswith("completeness_") for n in self._summary.parameters):
            terms.append("the catalog's incompleteness")
        sources = self._cite_sources("model spectra and the G23 extinction curve", EXTINCTION_CURVE)
        rv = self._summary.parameters.get("rv")
        law = "R_V fitted" if rv and not rv.fixed else f"R_V = {rv.median if rv else self._summary.grid.r_v:g}"
        sentences = [
            f"The likelihood is marginalised over each star's mass, and accounts for {join_with_and(terms)}.",
            f"Extinction was computed for each star from {sources}, with {law}.",
        ]
        if sigma := self._summary.procedure.extinction_map_sigma:
            sentences.append(
                f"Each star was first corrected by an extinction map with an rms of {sigma:.2f} mag in A_V."
            )
        requested = set(map(str.lower, self._summary.settings["priors"]))
        if "age_spread" in self._summary.parameters:  # earlier formats have neither scale
            sentences += [
                text for name, text in _SCALED_PRIORS.items() if self._summary.is_free(name) and name not in requested
            ]
        return sentences

    def _describe_stellar_constraints(self) -> list[str]:
        count = self._summary.catalog.get("n_measured")
        sentence = f"Measured masses, radii or temperatures of {count} star{'s' * (count != 1)} constrained the fit."
        return [sentence] if count else []

    def _describe_tempering(self) -> list[str]:
        member_count, effective_count = self._summary.n_members, self._summary.weighted_members
        if not member_count or not effective_count or effective_count > _MAX_TEMPERED_FRACTION * member_count:
            return []
        return [
            "Stars of similar magnitude share the models' systematic error, so the likelihood was tempered with "
            f"weights fixed by magnitude: the {member_count:,.0f} members count as {effective_count:,.0f}."
        ]

    def _describe_colour_corrections(self) -> list[str]:
        if not has_colour_corrections(self._summary):
            return [] if self._summary.settings.get("corrections", True) else [NO_CORRECTIONS_NOTE]
        sentence = "Smooth corrections to the isochrones' colours were fitted jointly with the cluster parameters"
        if not (corrections := self._summary.corrections):
            return [f"{sentence}."]
        sentences = [f"{sentence}; the largest is {corrections.largest:.2f} mag.", corrections.learned_on]
        if groups := [join_with_and(group) for group in corrections.band_groups if len(group) > 1]:
            sentences.append(f"Similar bands were averaged: {'; '.join(groups)}.")
        return sentences

    def _describe_priors(self) -> list[str]:
        saved = self._summary.priors
        priors = [describe_prior(name, saved[name]) for name in (*MAIN_PARAMETERS, "rv") if name in saved]
        phrases = [f"for {_lower_initial(quantity)}, {distribution}" for quantity, distribution in priors]
        return [f"The main priors were: {'; '.join(phrases)}."] if priors else []

    def _describe_second_stage(self) -> list[str]:
        if not (sentences := describe_complete_range(self._summary)):
            return []
        return [
            *sentences,
            "This second stage gave every star its full weight, conditional on the isochrone's posterior, which it did "
            "not alter.",
        ]

    def _describe_structure(self) -> list[str]:
        names, sentences = self._summary.parameters, []
        if any(name.startswith("half_number_radius") for name in names):
            sentences.append("Radii were measured from the members' positions, weighted by membership probability.")
        if "radial_velocity" in names:
            sentences.append("The systemic radial velocity allows for spectroscopic binaries.")
        return sentences

    def _describe_prior_dominated(self) -> list[str]:
        estimates = self._summary.parameters if self._summary.has_cluster else {}
        names = [name for name in HEADLINE_PARAMETERS if name in estimates and estimates[name].is_prior_dominated]
        phrases = [_lower_initial(get_label(name).description) for name in names if name not in _ALTERNATIVE_FORMS]
        sentence = f"These mostly repeat their priors, which give over {MAX_PRIOR_FRACTION:.0%} of their precision"
        return [f"{sentence}: {join_with_and(phrases)}."] if phrases else []

    def _describe_sampler(self) -> str:
        if not self._summary.has_chains:
            sentence = f"We sampled the posterior with {self._cite_sources('nautilus', NAUTILUS)}"
        else:
            sentence = "We sampled the posterior with four Metropolis-Hastings chains"
            if proposals := [_PROPOSALS[name] for name in self._summary.procedure.proposals]:
                sentence += f", whose proposals were {join_with_and(proposals)}"
            if self._summary.converged:
                sentence += (
                    f". They ran until {describe_monitored(self._summary.parameters)} had a rank-normalised "
                    f"split R-hat below {MAX_RHAT} and a bulk effective sample size of at least "
                    f"{self._summary.settings['min_ess']}"
                )
        return sentence + ("." if self._summary.converged else ". The sampler did not converge.")

    def _describe_errors(self) -> str:
        floors = self._summary.error_floors
        errors = self._summary.model_errors if floors is None else floors
        names = [name for name in errors if name in _ERROR_UNITS and self._summary.is_free(name)]
        sizes = join_with_and([f"{errors[name]:.2f} {_ERROR_UNITS[name]}" for name in names])
        if floors is None:
            systematics = sizes and f", which include systematic errors in the stellar models of {sizes}"
            return f"We quote posterior medians and central 68% credible intervals{systematics}."
        systematics = sizes and f", added in quadrature to an allowance for the models' error of {sizes}"
        return f"We quote posterior medians, with errors of half the 16th to 84th percentile range{systematics}."
