"""Retries of temporary HTTP statuses, against a loopback mock of Sesame and a TAP archive."""

import io
import threading
import time
from collections import Counter
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from astropy.io import votable
from astropy.table import Table

from clusterfit.catalog.archives.services import Services, resolve_name, run_query
from clusterfit.errors import InputError

pytest.importorskip("pyvo")

JOB_XML = """<?xml version="1.0"?>
<uws:job xmlns:uws="http://www.ivoa.net/xml/UWS/v1.0"
 xmlns:xlink="http://www.w3.org/1999/xlink" version="1.1">
<uws:jobId>1</uws:jobId><uws:phase>{phase}</uws:phase>
<uws:results><uws:result id="result" xlink:href="/tap/async/1/results/result"/></uws:results>
</uws:job>"""


class MockArchive(BaseHTTPRequestHandler):
    """`server.failures` maps a step to the (status, Retry-After) of its first responses."""

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        step = "create" if self.path == "/tap/async" else "run"
        if step == "run" and self.server.phase != "PENDING":
            return self.send_body(b"", 409)
        failures = self.server.failures.get(step)
        if step == "run" and (not failures or failures[0][0] == 504):  # a 504 loses only the response
            self.server.phase = "COMPLETED"
        self.handle_step(step, b"", 303, Location="/tap/async/1")

    def do_DELETE(self):
        self.handle_step("delete", b"")

    def do_GET(self):
        if self.path.startswith("/sesame/"):
            self.handle_step("resolve", b"%J 92.272 -24.336 = 06:09\n")
        elif self.path.endswith("/result"):
            document, content = votable.from_table(Table({"n": [42]})), io.BytesIO()
            document.resources[0].infos.append(votable.tree.Info(name="QUERY_STATUS", value="OK"))
            document.to_xml(content)
            self.handle_step("result", content.getvalue())
        else:
            step = "poll" if "WAIT=" in self.path else "redirect"
            self.handle_step(step, JOB_XML.format(phase=self.server.phase).encode())

    def handle_step(self, step, body, status=200, **headers):
        self.server.request_counts[step] += 1
        if failures := self.server.failures.get(step):
            status, retry_after = failures.pop(0)
            body, headers = b"", {} if retry_after is None else {"Retry-After": retry_after}
        self.send_body(body, status, **headers)

    def send_body(self, body, status, **headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), MockArchive) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        services = Services(f"{url}/tap", f"{url}/sesame/", timeout_s=100, vizier_url="")
        vars(server).update(failures={}, request_counts=Counter(), phase="PENDING", services=services)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(autouse=True)
def delays(monkeypatch):
    """Record the session's sleeps, which advance its clock and take no real time."""
    recorded = []
    clock = SimpleNamespace(sleep=recorded.append, monotonic=lambda: time.monotonic() + sum(recorded))
    for module in "http_session", "services":
        monkeypatch.setattr(f"clusterfit.catalog.archives.{module}.time", clock)
    return recorded


def run_count_query(server):
    return run_query("SELECT COUNT(*) AS n FROM stars", 2, server.services)["n"][0]


@pytest.mark.parametrize("status", [429, 502, 503, 504])
@pytest.mark.parametrize("step", ["redirect", "run", "poll", "result", "delete"])
def test_temporary_status_is_retried_with_one_job(server, delays, step, status):
    server.failures[step] = [(status, None)]
    assert run_count_query(server) == 42
    assert delays == [0.5]
    assert server.request_counts["create"] == 1
    assert server.request_counts["delete"] == 1 + (step == "delete")


@pytest.mark.parametrize("status", [429, 503])
def test_rejected_job_creation_is_retried(server, status):
    server.failures["create"] = [(status, None)]
    assert run_count_query(server) == 42
    assert server.request_counts["create"] == 2


@pytest.mark.parametrize(
    ("step", "status"), [("create", 502), ("create", 504), ("run", 403), ("poll", 404), ("poll", 500)]
)
def test_ambiguous_creation_and_permanent_status_are_not_retried(server, step, status):
    server.failures[step] = [(status, 1)]
    with pytest.raises(InputError, match=str(status)):
        run_count_query(server)
    assert server.request_counts[step] == 1


@pytest.mark.parametrize(("retry_after", "expected"), [(7, 7), (0, 0.5), ("invalid", 0.5), (-3, 0.5)])
def test_retry_after_seconds_set_delay(server, delays, retry_after, expected):
    server.failures["poll"] = [(503, retry_after)]
    assert run_count_query(server) == 42
    assert delays == [expected]


def test_retry_after_date_sets_delay(server, delays):
    server.failures["poll"] = [(429, formatdate(time.time() + 60, usegmt=True))]
    assert run_count_query(server) == 42
    assert delays == [pytest.approx(58, abs=2)]


def test_retry_after_beyond_deadline_fails_without_sleeping(server, delays):
    server.failures["poll"] = [(503, 3600)]
    with pytest.raises(InputError, match=r"HTTP 503 .* a retry in 3600 s would exceed the timeout"):
        run_count_query(server)
    assert (delays, server.request_counts["delete"]) == ([], 1)


def test_backoff_stops_at_deadline(server, delays):
    server.failures["poll"] = [(503, None)] * 20
    with pytest.raises(InputError, match="HTTP 503 Service Unavailable on attempt 9"):
        run_count_query(server)
    assert delays == [0.5, 1, 2, 4, 8, 16, 30, 30]


def test_outage_before_job_creation_fails_after_four_attempts(server, delays):
    server.failures["create"] = [(503, None)] * 20
    with pytest.raises(InputError, match="HTTP 503 Service Unavailable on attempt 4"):
        run_count_query(server)
    assert delays == [0.5, 1, 2]


@pytest.mark.parametrize("status", [429, 502, 503, 504])
def test_name_resolution_is_retried(server, delays, status):
    server.failures["resolve"] = [(status, 3)]
    assert resolve_name("M 35", server.services) == (92.272, -24.336)
    assert delays == [3]
