"""Find the clusters of a survey whose members mostly belong to another of its clusters too."""

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from clusterfit.arrays import IntArray
from clusterfit.catalog.raw_table import format_items
from clusterfit.galaxy import compute_unit_vectors
from clusterfit.photometry.bands import BANDS

_MIN_SHARED_FRACTION = 0.5  # exclusive: most of a cluster's members
_MATCH_RADIUS_RAD = np.radians(0.3 / 3600)  # under Gaia's resolution, and over the rounding of most catalogs
_MAX_PAIRS_LISTED = 5


def find_overlaps(members_file: bytes) -> pd.DataFrame:
    """Match the members of different clusters.

    Parameters
    ----------
    members_file : bytes
        The content of members.parquet.

    Returns
    -------
    pandas.DataFrame
        Indexed by each cluster of whose members another has over half: `shares_stars_with`, the cluster that has the
        most of them, and their `shared_fraction`.
    """
    file = parquet.ParquetFile(pa.BufferReader(members_file))
    cluster_indices, names = pd.factorize(file.read(["cluster"]).to_pandas()["cluster"])
    if not len(names):
        return pd.DataFrame({"shares_stars_with": pd.Series(dtype=str), "shared_fraction": pd.Series(dtype=float)})
    incidence = sparse.csr_array((np.ones(len(cluster_indices), bool), (cluster_indices, _identify_stars(file))))
    shared = (incidence.astype(np.int32) @ incidence.T.astype(np.int32)).tocoo()
    fractions = shared.data / shared.diagonal()[shared.row]
    pairs = pd.DataFrame({"shares_stars_with": names[shared.col], "shared_fraction": fractions}, names[shared.row])
    pairs = pairs[(shared.row != shared.col) & (fractions > _MIN_SHARED_FRACTION)]
    pairs = pairs.sort_values(["shared_fraction", "shares_stars_with"], ascending=[False, True])
    return pairs[~pairs.index.duplicated()]


def _identify_stars(file: parquet.ParquetFile) -> IntArray:
    """Return an index for each row, equal for rows of one star: by position or, lacking one, by identical photometry.

    Ids are not used, since many catalogs number each cluster's stars from 1.
    """
    positions = file.read(["ra", "dec"]).to_pandas().reindex(columns=["ra", "dec"], index=range(file.metadata.num_rows))
    has_position = positions.notna().all(axis=1).to_numpy()
    indices = np.zeros(len(positions), np.int64)
    if has_position.any():
        # Exact repeats are merged first, so that the number of pairs stays linear in the number of rows.
        codes, unique = pd.factorize(positions[has_position].to_numpy(float) @ [1, 1j])
        pairs = KDTree(compute_unit_vectors(unique.real, unique.imag)).query_pairs(
            _MATCH_RADIUS_RAD, output_type="ndarray"
        )
        graph = sparse.coo_array((np.ones(len(pairs), bool), tuple(pairs.T)), shape=(len(unique),) * 2)
        indices[has_position] = connected_components(graph, directed=False)[1][codes]
    if not has_position.all():
        observables = [name for name in file.schema_arrow.names if BANDS.keys() >= set(name.split("-"))]
        photometry = file.read(observables).filter(~has_position).to_pandas()
        indices[~has_position] = len(indices) + pd.factorize(pd.util.hash_pandas_object(photometry, index=False))[0]
    return indices


def describe_overlaps(frame: pd.DataFrame) -> list[str]:
    """Return a note on the clusters of the survey's table `frame` that share their members, if there are any."""
    rows = frame[frame["shares_stars_with"] != ""]
    pairs = dict.fromkeys(" and ".join(sorted(pair)) for pair in rows[["cluster", "shares_stars_with"]].to_numpy())
    return [
        f"Clusters that share most of their members with another, and may be duplicates: {len(rows):,} "
        f"({format_items(pairs, _MAX_PAIRS_LISTED)}). See the column shares_stars_with."
    ] * bool(pairs)
