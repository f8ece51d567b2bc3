"""Clients of the Sesame name resolver and of TAP archives. An incomplete response raises InputError."""

import os
import re
import time
import warnings
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

from clusterfit.errors import InputError

_TAP_TIMEOUT_S = 120.0  # for each HTTP response
_SESAME_TIMEOUT_S = 10.0
_DELETE_TIMEOUT_S = 5.0  # for deleting a finished job
_SESAME_POSITION = re.compile(r"%J\s*(\d+\.?\d*)\s*([-+]?\d+\.?\d*)")
_TAP_URL = "https://gea.esac.esa.int/tap-server/tap"
_SESAME_URL = "https://cds.unistra.fr/cgi-bin/nph-sesame/"
_VIZIER_URL = "https://tapvizier.cds.unistra.fr/TAPVizieR/tap"


def _get_default_vizier_url() -> str:
    """Return "" if only CLUSTERFIT_TAP_URL is set: a mirror's user contacts no other archive without asking."""
    return os.getenv("CLUSTERFIT_VIZIER_URL") or ("" if os.getenv("CLUSTERFIT_TAP_URL") else _VIZIER_URL)


@dataclass(frozen=True)
class Services:
    """The service endpoints, which default to the CLUSTERFIT_*_URL environment variables.

    Attributes
    ----------
    tap_url, sesame_url : str
        The Gaia archive and the name resolver.
    timeout_s : float
        The time limit of each query, including retries.
    vizier_url : str
        The source of cc_flg, which Gaia's copy of 2MASS lacks. "" disables that query.
    """

    tap_url: str = field(default_factory=lambda: os.getenv("CLUSTERFIT_TAP_URL") or _TAP_URL)
    sesame_url: str = field(default_factory=lambda: os.getenv("CLUSTERFIT_SESAME_URL") or _SESAME_URL)
    timeout_s: float = 1800.0
    vizier_url: str = field(default_factory=_get_default_vizier_url)


def require_pyvo() -> Any:
    try:
        import pyvo
    except ImportError as error:
        raise InputError('Fetching needs pyvo. Install it with: pip install ".[fetch]"') from error
    return pyvo


def resolve_name(name: str, services: Services) -> tuple[float, float]:
    """Return the ICRS position of the object `name` in degrees, from CDS's Sesame.

    astropy's client discards the HTTP status and Retry-After. SNV selects SIMBAD, NED and VizieR, in that order.
    """
    url = f"{services.sesame_url.rstrip('/')}/SNV?{quote(name)}"
    advice = "or give coordinates such as '92.27 +24.33'."
    with _create_session(services.timeout_s, _SESAME_TIMEOUT_S) as session:
        try:
            response = session.get(url)
            response.raise_for_status()
        except Exception as error:  # from requests, urllib3 or the session's deadline
            cause = _summarize_error(error)
            raise InputError(f"{name!r}: the name resolver failed ({cause}). Try again, {advice}") from error
    if not (position := _SESAME_POSITION.search(response.text)):
        raise InputError(f"{name!r}: the name resolver has no match. Check the spelling, {advice}")
    return float(position[1]), float(position[2])


def run_query(query: str, max_rows: int, services: Services) -> Any:
    """Run an ADQL `query` as an asynchronous job, which is allowed more time and rows. Return an astropy Table."""
    pyvo = require_pyvo()
    job = None
    with _create_session(services.timeout_s, _TAP_TIMEOUT_S) as session, warnings.catch_warnings(action="ignore"):
        try:
            job = pyvo.dal.TAPService(services.tap_url, session=session).submit_job(query, maxrec=max_rows)
            _start_job(job)
            job.wait(timeout=services.timeout_s)
            job.raise_if_error()
            result = job.fetch_result()
            status, table = result.status[0], result.to_table()
        except Exception as error:  # from pyvo, requests, urllib3 or the XML parser
            cause = f"failed ({_summarize_error(error)})"
            if time.monotonic() >= session.adapter.deadline:
                cause = f"did not finish in {services.timeout_s:g} s"
            raise InputError(
                f"The query to {services.tap_url} {cause}. Try again later, or with a smaller radius."
            ) from error
        finally:
            if job is not None:
                session.adapter.deadline = time.monotonic() + _DELETE_TIMEOUT_S
                with suppress(Exception):  # the archive removes old jobs by itself
                    job.delete()
    if status.upper() != "OK":
        raise InputError(
            f"{services.tap_url} truncated the result at its limit of {len(table):,} rows. Use a smaller radius."
        )
    return table


def _start_job(job: Any) -> None:
    try:
        job.run()
    except require_pyvo().dal.DALServiceError:
        # After a gateway error the first PHASE=RUN may have arrived, and a service may reject the second.
        if job.phase in ("PENDING", "HELD"):
            raise


def _create_session(timeout_s: float, response_timeout_s: float) -> Any:
    require_pyvo()  # the same extra installs requests
    from clusterfit.catalog.archives.http_session import RetrySession

    return RetrySession(timeout_s, response_timeout_s)


def _summarize_error(error: Exception) -> str:
    return " ".join(str(error).split())[:300] or type(error).__name__
