"""The messages between a survey and its workers. No heavy library is imported, since Dask only relays them."""

from dataclasses import dataclass, field

from clusterfit.result.summary import VERSION, SummaryDict

FAILED, ERROR_FILE = "failed", "error.txt"
# Causes of a failure, as saved in summary.json
UNREADABLE, REJECTED, ERROR, TIMEOUT, CRASHED = "unreadable", "refused", "error", "timeout", "died"
# Notifications that a worker process sends before its Outcome
STARTED, ACQUIRE_COMPILER, RELEASE_COMPILER = "started", "acquire compiler", "release compiler"


@dataclass(frozen=True)
class Task:
    """One cluster's fit.

    `inputs` is a pickle of the catalog, the settings, the control field and the user-defined passbands.
    `bands_digest` identifies those passbands, and `grid_digest` the grid, which is sent separately.
    """

    name: str
    inputs: bytes = field(repr=False)
    grid_digest: str
    plots: bool
    timeout_s: float
    bands_digest: str = ""
    version: str = VERSION


@dataclass(frozen=True)
class Outcome:
    """The content of a cluster's summary.json and, by name, of its other files."""

    summary: SummaryDict
    files: dict[str, bytes] = field(repr=False)


def create_failure(cause: str, message: str, traceback: str = "") -> Outcome:
    summary = {"status": FAILED, "cause": cause, "warnings": [message], "converged": False, "parameters": {}}
    return Outcome(summary, {ERROR_FILE: traceback.encode(errors="replace")} if traceback else {})
