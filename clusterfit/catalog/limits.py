"""Size limits on input, which bound memory use. Each is far above the size of any cluster survey."""

from clusterfit.errors import InputError

MAX_BYTES = 4 * 10**9  # after decompression
MAX_BYTES_IN_MEMORY = 10**9  # for the formats that are not parsed in batches
MAX_ROWS = 10**7
MAX_COLUMNS = 5_000
MAX_CONSTRAINED_STARS = 200  # stars with a measured mass, radius or temperature
MAX_LINE_LENGTH = 10**6  # characters
MAX_NAME_LENGTH = 200  # characters of a column's name or unit that are interpreted
MAX_HEADER_LINES = 10**5
MAX_COMPRESSION_RATIO = 300  # real tables compress by a factor of 3 to 30


def check_limit(source: str, size: float, limit: int, unit: str) -> None:
    """Raise InputError if `size` exceeds `limit`. `unit` describes both in the message."""
    if size > limit:
        raise InputError(
            f"{source} exceeds the limit of {limit:,} {unit}. Save a table with only the required stars and columns."
        )
