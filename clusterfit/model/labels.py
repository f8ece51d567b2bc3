"""Look up the label of any quantity that a fit, of this release or an earlier one, reports."""

import re

from clusterfit.model.label import Label, make_subscripted_label
from clusterfit.model.structure_labels import STRUCTURE_LABELS
from clusterfit.model.terms import TERMS
from clusterfit.model.terms.completeness import make_coefficient_label
from clusterfit.model.terms.systematics import make_correction_label

_FORMAT_1_CORRECTIONS = {
    "cool_shift": make_subscripted_label("Colour shift of cool dwarfs", "s", "cool", "mag"),
    "cold_shift": make_subscripted_label("Colour shift of the coolest dwarfs", "s", "cold", "mag"),
    "hot_shift": make_subscripted_label("Colour shift of hot stars", "s", "hot", "mag"),
    "cool_bend": make_subscripted_label("Colour bend of cool dwarfs", "b", "cool", "mag"),
    "cold_bend": make_subscripted_label("Colour bend of the coolest dwarfs", "b", "cold", "mag"),
}
_LABELS = {
    **{name: label for term in TERMS for name, label in term.labels.items()},
    "white_dwarf_logage": Label("White-dwarf log age", "", r"log age$_\mathrm{WD}$", "dex(yr)"),
    "n_members": Label("Number of members", "N", "$N$"),
    "observed_mass_slope": make_subscripted_label("Observed mass-function slope", r"\alpha", "obs"),
    "observed_mass": make_subscripted_label("Observed mass", "M", "obs", "solMass"),
    "cluster_mass": make_subscripted_label("Cluster mass", "M", "cl", "solMass"),
    **STRUCTURE_LABELS,
    **_FORMAT_1_CORRECTIONS,
}


def get_label(name: str) -> Label:
    """Return the label of the quantity `name`. An unknown name gets one that is safe in LaTeX and matplotlib."""
    if match := re.fullmatch(r"completeness_(\d+)", name):  # a saved fit may have more orders than the model now has
        return make_coefficient_label(match[1])
    text = re.sub("[^A-Za-z0-9.+-]+", " ", name).strip()
    return _LABELS.get(name) or make_correction_label(name) or Label(text.capitalize(), "", text)


def is_correction(name: str) -> bool:
    """Check whether the parameter `name` corrects the isochrone's magnitudes."""
    return name in _FORMAT_1_CORRECTIONS or make_correction_label(name) is not None
