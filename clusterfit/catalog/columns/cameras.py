"""Resolve a filter that is named without its camera: ACS, WFC3 and WFPC2 each have an `F814W`."""

from typing import NamedTuple

from clusterfit.catalog.columns.band_names import list_system_suffixes
from clusterfit.catalog.columns.column import Column, MappingContext
from clusterfit.catalog.columns.roles import is_observable
from clusterfit.photometry.bands import BANDS, parse_observable
from clusterfit.photometry.cameras import INTERCHANGEABLE_BANDS

_UNBUNDLED_CAMERAS = {"nicmos", "niriss", "wfpc1", "foc"}  # their filters have the names of bundled ones


class CameraCandidates(NamedTuple):
    """The observables that a column may contain, the most probable first.

    `is_stated` is whether the table or the user names their camera. If not, `unbundled_camera` is any other
    camera that the table names.
    """

    roles: list[str]
    is_stated: bool
    unbundled_camera: str = ""

    @property
    def is_ambiguous(self) -> bool:
        """Whether the first of `roles` may differ significantly from the true one."""
        alternatives = (set(bands) for bands in zip(*map(parse_observable, self.roles), strict=True))
        return bool(self.unbundled_camera) or not all(
            len(bands) == 1 or any(bands <= group for group in INTERCHANGEABLE_BANDS) for bands in alternatives
        )


def find_camera_candidates(column: Column, context: MappingContext) -> CameraCandidates | None:
    """Return the candidates for `column`, or None if its name determines the camera.

    The overrides narrow the list, or else the table's header does, or else the other filters: only WFC3 has F438W,
    so an F555W in the same table is WFC3's too.
    """
    roles, systems = list(filter(is_observable, column.role_ranks)), _get_systems(column)
    bands = [band for role in roles for band in parse_observable(role) if BANDS[band].is_hst_or_jwst]
    has_suffix = any(suffix in column.heading.base_name for band in bands for suffix in list_system_suffixes(band))
    if len(systems) < 2 and (has_suffix or not bands):
        return None
    tokens = context.header_tokens
    specified = {_get_system(role) for role, i in context.overrides.items() if is_observable(role) and i is not None}
    if stated := [role for role in roles if _get_system(role) in specified] or [
        role for role in roles if any(tokens & {*list_system_suffixes(band)[:1]} for band in parse_observable(role))
    ]:
        return CameraCandidates(stated, is_stated=True)
    common = systems.intersection(*(other for other in map(_get_systems, context.columns) if other & systems))
    unbundled_camera = min(tokens & _UNBUNDLED_CAMERAS, default="").upper() if bands else ""
    return CameraCandidates([role for role in roles if _get_system(role) in common] or roles, False, unbundled_camera)


def describe_assumed_camera(label: str, roles: list[str]) -> str:
    """Return the note for a column that is read as the first of `roles`."""
    note = f"{label} names no camera. It is read as {roles[0]}"
    if len(roles) == 1:
        return f"{note}."
    return f"{note}, which differs little from {' and '.join(roles[1:])}. To choose, give --column {roles[1]}={label}."


def _get_systems(column: Column) -> set[str]:
    return {_get_system(role) for role in column.role_ranks if is_observable(role)}


def _get_system(role: str) -> str:
    """Return the system of `role`. For a colour such as V-F814W, it is that of the band with a camera."""
    return BANDS[max(parse_observable(role), key=len)].system
