"""Select the text columns: the star ids and 2MASS's flags."""

import pyarrow as pa
import pyarrow.compute as pc

from clusterfit.catalog.cells import match_cells
from clusterfit.catalog.columns.column import MAX_SAMPLE_SIZE, MappingContext
from clusterfit.catalog.columns.names import Heading, rank_roles
from clusterfit.catalog.columns.quality_flags import FLAG_PATTERNS
from clusterfit.catalog.columns.releases import UNTAGGED_RANK, rank_release
from clusterfit.catalog.columns.roles import TEXT_ROLES

_MAX_ROWS_PER_ID = 20  # on average, above which a column names groups and not stars; empirical


def select_text_columns(context: MappingContext, texts: dict[int, pa.Array]) -> dict[str, int]:
    """Return the column index of each of `TEXT_ROLES` that has a column among `texts`."""
    selected, overrides = {}, context.overrides
    unassigned = [index for index in sorted(texts) if index not in overrides.values()]
    for role in TEXT_ROLES:
        candidates = [index for index in unassigned if role in rank_roles(context.headings[index])]
        if role in overrides:
            index = overrides[role]
        elif role == "id":
            index = _select_id_column(context.headings, {i: texts[i][:MAX_SAMPLE_SIZE] for i in candidates})
        else:
            match_counts = {i: int(match_cells(texts[i], FLAG_PATTERNS[role]).sum()) for i in candidates}
            index = max(filter(match_counts.get, candidates), key=match_counts.__getitem__, default=None)
        if index is not None:
            selected[role] = index
    return selected


def _select_id_column(headings: list[Heading], samples: dict[int, pa.Array]) -> int | None:
    """Select a mostly filled, mostly distinct column: `Name` may be the cluster's, and a cross-match's id is sparse."""
    filled = {index: cells for index, cells in samples.items() if 2 * match_cells(cells, "^$").sum() < len(cells)}
    distinct_counts = {index: len(pc.unique(cells)) for index, cells in filled.items()}
    usable = [
        index
        for index, count in distinct_counts.items()
        if 2 * count > max(distinct_counts.values())
        if _MAX_ROWS_PER_ID * count > len(samples[index]) and count >= min(2, len(samples[index]))
    ]

    def get_sort_key(index: int) -> tuple[bool, int, int, int]:
        heading = headings[index]
        rank = rank_roles(heading)["id"] + (rank_release(heading) == UNTAGGED_RANK)
        return heading.system in ("SDSS", "Pan-STARRS"), rank, rank_release(heading), index

    return min(usable, key=get_sort_key, default=None)
