"""The layers of a colour-magnitude or colour-colour diagram. This module imports only the standard library."""

from collections.abc import Iterable

from clusterfit.errors import InputError

DEFAULT_LAYERS = ("members", "field", "isochrone", "binaries", "errors", "extinction", "residuals")
LAYERS = (*DEFAULT_LAYERS, "membership", "classes", "uncorrected", "posterior", "inset")
_LAYER_GROUPS = {"default": DEFAULT_LAYERS, "all": LAYERS}

LayerNames = str | Iterable[str] | None  # a list, or one comma-separated string


def select_layers(requested: LayerNames) -> frozenset[str]:
    """Validate the `requested` layers, and expand "default" and "all". None selects `DEFAULT_LAYERS`."""
    if requested is None:
        return frozenset(DEFAULT_LAYERS)
    names = [str(name).strip().lower() for name in (requested.split(",") if isinstance(requested, str) else requested)]
    if unknown := [name for name in names if name not in LAYERS and name not in _LAYER_GROUPS]:
        raise InputError(f"There is no layer {unknown[0]!r}. Choose from {', '.join([*LAYERS, *_LAYER_GROUPS])}.")
    return frozenset(layer for name in names for layer in _LAYER_GROUPS.get(name, [name]))
