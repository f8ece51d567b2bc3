"""An HTTP session with a deadline, which retries temporary failures. It needs the `fetch` extra.

urllib3's Retry has no deadline, reuses the first attempt's timeout, and cannot tell one POST from another,
so only its parser of Retry-After is used.
"""

import time
from itertools import count
from typing import Any

import requests
from requests.adapters import HTTPAdapter
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

_REJECTED_STATUSES = {429, 503}  # the service did not process the request
_GATEWAY_STATUSES = {502, 504}  # the service may have processed it
_INITIAL_BACKOFF_S = 0.5
_MAX_BACKOFF_S = 30.0
# Applies without Retry-After, until the service has accepted a request: an outage is then reported promptly.
_MAX_INITIAL_ATTEMPTS = 4


class RetryError(Exception):
    """A temporary status persisted. Not a RequestException, some of which pyvo retries or rewords."""


class RetrySession(requests.Session):
    """A session that retries until `timeout_s` from now. Each attempt may wait `response_timeout_s` for the server."""

    def __init__(self, timeout_s: float, response_timeout_s: float) -> None:
        super().__init__()
        self.adapter = RetryAdapter(time.monotonic() + timeout_s, response_timeout_s)
        self.mount("http://", self.adapter)
        self.mount("https://", self.adapter)


class RetryAdapter(HTTPAdapter):
    """An adapter that retries each redirect hop separately, so a later failure never repeats the initial POST."""

    def __init__(self, deadline: float, response_timeout_s: float) -> None:
        super().__init__()
        self.deadline = deadline  # on the clock of time.monotonic
        self._response_timeout_s = response_timeout_s
        self._has_succeeded = False

    def send(self, request: requests.PreparedRequest, *args: Any, **options: Any) -> requests.Response:
        retry_statuses = _REJECTED_STATUSES | (_GATEWAY_STATUSES if _is_idempotent(request) else set())
        attempts, backoff_s = count(1), _INITIAL_BACKOFF_S
        while (remaining_s := self.deadline - time.monotonic()) > 0:
            # pyvo waits 10 s for a job's status, less than a busy archive takes, and sets no other timeout.
            options["timeout"] = min(remaining_s, self._response_timeout_s)
            response, attempt = super().send(request, *args, **options), next(attempts)
            if response.status_code not in retry_statuses:
                self._has_succeeded |= response.ok and not response.is_permanent_redirect
                return response
            response.close()
            failure = f"HTTP {response.status_code} {response.reason} on attempt {attempt}"
            retry_after_s = _parse_retry_after(response)
            if retry_after_s is None and not self._has_succeeded and attempt >= _MAX_INITIAL_ATTEMPTS:
                raise RetryError(failure)
            delay_s = max(backoff_s, retry_after_s or 0)
            if time.monotonic() + delay_s >= self.deadline:
                raise RetryError(f"{failure}; a retry in {delay_s:g} s would exceed the timeout")
            time.sleep(delay_s)
            backoff_s = min(2 * backoff_s, _MAX_BACKOFF_S)
        raise TimeoutError


def _is_idempotent(request: requests.PreparedRequest) -> bool:
    """Check that a retry is safe. A POST to a job's /phase starts it at most once, but any other POST creates a job."""
    return request.method != "POST" or request.path_url.endswith("/phase")


def _parse_retry_after(response: requests.Response) -> float | None:
    """Return Retry-After in seconds from now, or None if the header is missing or invalid."""
    try:
        return Retry().parse_retry_after(response.headers.get("Retry-After", ""))
    except InvalidHeader:
        return None
