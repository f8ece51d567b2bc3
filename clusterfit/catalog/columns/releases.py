"""Identify the Gaia data release of a table's photometry and astrometry."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import pyarrow as pa

from clusterfit.catalog import gaia
from clusterfit.catalog.columns.column import Column, MappingContext
from clusterfit.catalog.columns.names import EPOCH_NAME, Heading, rank_roles
from clusterfit.catalog.columns.roles import Overrides
from clusterfit.photometry.bands import list_bands

UNTAGGED_RANK = 2
_RELEASE_RANKS = {"dr4": 0, "dr3": 1, "dr2": 3}
_ID_SAMPLE_SIZE = 20  # ids per column that are searched for the name of a release
_RELEASE_BY_EPOCH = {2015.5: 2, 2016.0: 3, 2017.5: 4}
# Base names of the columns that identify a release
_DR2_COLUMNS = re.compile(r"agval|teffval|ebpminrpval|lumval|radiusval|astrometricpseudocolour")
_SINCE_EDR3_COLUMNS = re.compile(r"photgmeanmagcorrected|nueffusedinastrometry|ipdfrac.*|.*gspphot")
_UNTIL_DR3_COLUMNS = re.compile(r"astrometricparamssolved|photbprpexcessfactor|photgmeanmagcorrected")
_DR4_COLUMNS = re.compile(r"tentativeparallaxbias|astrometryorigin|astrometricparams")
_RELEASE_NAME = re.compile(r"(?i)gaia[ _]?e?dr([234])")
_QUERIED_TABLE = re.compile(r"(?i)gaiae?dr([234])\.(?:gaia_source|all_source)")
_VIZIER_TABLES = {2: r"I[/_]345[/_]gaia2", 3: r"I[/_]35[05][/_]gaia"}
_EDR3_EVIDENCE = re.compile(r"(?i)edr3|I[/_]350[/_]")
_FULL_DR3_EVIDENCE = re.compile(r"(?i)(?<!e)dr3|I[/_]355[/_]|gspphot")


@dataclass(frozen=True)
class Releases:
    """The data releases of one table: 2, 3 (which includes EDR3) or 4. EDR3's G lacks a correction that DR3's has."""

    photometry: int
    parallax: int
    is_edr3: bool

    @property
    def astrometry_name(self) -> str:
        return "EDR3" if self.is_edr3 and self.parallax == 3 else f"DR{self.parallax}"


def rank_release(heading: Heading) -> int:
    """Rank a heading by its Gaia release, the latest first. An untagged one comes between DR3 and DR2."""
    tags = heading.tags if heading.system == "Gaia" else ()
    return next((rank for tag, rank in _RELEASE_RANKS.items() if tag in tags), UNTAGGED_RANK)


def identify_releases(context: MappingContext, texts: dict[int, pa.Array], values: dict[str, Column]) -> Releases:
    """Take each release from its column's name, then from the table, then from the user's overrides.

    DR3 is assumed where none of them states it, with a note. `texts` are the text columns by index.
    """
    bands = [column.heading for role, column in values.items() if gaia.get_release(role.split("-")[0])][:1]
    parallaxes = [values["parallax"].heading] if "parallax" in values else []
    id_indices = [index for index in texts if "id" in rank_roles(context.headings[index])]
    first_ids = " ".join(text for index in id_indices for text in texts[index][:_ID_SAMPLE_SIZE].to_pylist())
    stated = _identify_table_release(context, id_indices, first_ids)
    stated = stated or max(_get_specified_releases(context.overrides), default=None)
    photometry, parallax = (max(_get_tagged_releases(names), default=stated) for names in (bands, parallaxes))
    unstated = ["photometry"] * bool(bands and not photometry) + ["parallaxes"] * bool(parallaxes and not parallax)
    if unstated:
        advice = "--parallax-zero-point gives another zero point."
        if bands:
            advice = "--column G_dr2=NAME or --column G_dr4=NAME states another release."
        context.notes.append(
            f"The table does not state its Gaia release, so DR3 is assumed for its {' and '.join(unstated)}. {advice}"
        )
    tagged_names = [name.text for name in bands if "dr3" in name.tags]
    evidence = " ".join(tagged_names or [first_ids, *context.table.names, context.metadata])
    is_edr3 = bool(_EDR3_EVIDENCE.search(evidence)) and not _FULL_DR3_EVIDENCE.search(evidence)
    return Releases(photometry or gaia.DEFAULT_RELEASE, parallax or gaia.DEFAULT_RELEASE, is_edr3)


def map_release_bands(release: int, roles: Collection[str], overrides: Overrides, notes: list[str]) -> dict[str, str]:
    """Map G, BP and RP to the bands of `release`. The map is empty if they are to stay DR3's."""
    bands, specified = list_bands(roles), _get_specified_releases(overrides)
    if specified and 3 not in specified:
        release = max(specified)  # the user's G_dr2 also applies to the BP-RP beside it
    names = {band: band + gaia.BAND_SUFFIXES[release] for band in gaia.BANDS}
    # Beside a column named G_dr2, or where renaming would overwrite a band, the plain names are DR3's.
    suffixed = {band for band in bands if gaia.strip_release(band) != band}
    has_both_names = any(names[band] in suffixed for band in gaia.BANDS if band in roles) if specified else suffixed
    if release == 3 or has_both_names or names.keys().isdisjoint(bands):
        return {}
    if 3 in specified:
        notes.append(
            f"This looks like Gaia DR{release}, but --column names DR3's bands. If it is DR{release}, name "
            f"{names['G']}, {names['BP']} and {names['RP']} instead."
        )
        return {}
    notes.append(
        f"This looks like Gaia DR{release}, so DR{release}'s passbands are used. If it is DR3, give --column G=NAME."
    )
    return names


def _get_specified_releases(overrides: Overrides) -> set[int]:
    """Return the releases of the Gaia bands that the user named with --column."""
    bands = list_bands(role for role, index in overrides.items() if index is not None)
    return {release for band in bands if (release := gaia.get_release(band))}


def _get_tagged_releases(names: Iterable[Heading]) -> set[int]:
    """Return the releases in the headings' tags. Only Gaia's count: Pan-STARRS has a DR2 too."""
    return {n for name in names if name.system == "Gaia" for n in gaia.BAND_SUFFIXES if f"dr{n}" in name.tags}


def _identify_table_release(context: MappingContext, id_indices: list[int], first_ids: str) -> int | None:
    """Use `ref_epoch`, then the table that a saved query selects from, then all other evidence.

    `first_ids` joins the first cells of the identifier columns at `id_indices`: Gaia's designations name their release.
    """
    table, headings = context.table, context.headings
    for column in context.columns:
        if column.heading.base_name == EPOCH_NAME and len(column.sample) and column.sample[0] in _RELEASE_BY_EPOCH:
            return _RELEASE_BY_EPOCH[column.sample[0]]
    if len(queried := set(_QUERIED_TABLE.findall(context.metadata))) == 1:
        return int(queried.pop())
    comments = "\n".join(line for line in table.metadata if not all(name in line for name in table.names))
    mentioned = set(map(int, _RELEASE_NAME.findall(comments)))
    mentioned |= {release for release, pattern in _VIZIER_TABLES.items() if re.search(pattern, comments)}
    # A later release's table often has an earlier one's ids and velocities, but seldom the reverse.
    releases = set(map(int, _RELEASE_NAME.findall(first_ids))) | (_get_tagged_releases(headings) - {2})
    base_names = [name.base_name for name in headings]
    patterns = _DR2_COLUMNS, _SINCE_EDR3_COLUMNS, _UNTIL_DR3_COLUMNS, _DR4_COLUMNS
    is_dr2, is_since_edr3, is_until_dr3, is_dr4 = (any(map(pattern.fullmatch, base_names)) for pattern in patterns)
    evidence = {2: is_dr2 or _has_dr2_tags(headings, id_indices), 3: is_since_edr3 and is_until_dr3, 4: is_dr4}
    releases |= {release for release, is_present in evidence.items() if is_present} | (mentioned - {4})
    # The description of an older table may look ahead to DR4, so that mention decides only if it is alone.
    return max((releases or mentioned) - ({2} if is_since_edr3 else set()), default=None)


def _has_dr2_tags(headings: list[Heading], id_indices: list[int]) -> bool:
    """Check for an id or a band that is tagged DR2, and has no untagged `source_id` or G beside it."""
    ids = [headings[index] for index in id_indices]
    bands = [name for name in headings if any(map(gaia.get_release, rank_roles(name)))]
    has_untagged_id = any(not name.tags and name.base_name == "sourceid" for name in ids)
    has_untagged_g = any(not name.tags and "G" in rank_roles(name) for name in bands)
    return 2 in _get_tagged_releases([*([] if has_untagged_id else ids), *([] if has_untagged_g else bands)])
