"""Fetching, against a mock of Sesame and a TAP archive on the loopback interface."""

import io
import re
import sys
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote

import numpy as np
import pytest
from astropy.io import votable
from astropy.table import MaskedColumn, Table
from numpy.testing import assert_allclose

from clusterfit.catalog.archives.fetching import MAX_STARS, check_destination, fetch_catalog, save_fetched_catalog
from clusterfit.catalog.archives.services import Services
from clusterfit.catalog.reading import read_catalog
from clusterfit.cli import catalogs
from clusterfit.errors import InputError

pytest.importorskip("pyvo")

IDS = [4000000000000000001 + 2 * i for i in range(4)]
JOB_XML = """<?xml version="1.0"?>
<uws:job xmlns:uws="http://www.ivoa.net/xml/UWS/v1.0"
 xmlns:xlink="http://www.w3.org/1999/xlink" version="1.1">
<uws:jobId>1</uws:jobId><uws:phase>{phase}</uws:phase>
<uws:results><uws:result id="result" xlink:href="/tap/async/1/results/result"/></uws:results>
<uws:errorSummary type="fatal"><uws:message>Maximum execution time reached</uws:message></uws:errorSummary>
</uws:job>"""


def make_sources():
    """Return synthetic stars: the second shares the first's 2MASS match, the third has a limit, the last no match."""
    table = Table(
        {"SOURCE_ID": IDS, "ra": 92.2 + np.arange(4) / 50, "dec": 24.3 + np.arange(4) / 50, "ruwe": [1.0] * 4}
    )
    is_unmatched = [False, False, False, True]
    for name, unit in (("parallax", "mas"), ("pmra", "mas.yr**-1"), ("pmdec", "mas.yr**-1")):
        table[name] = MaskedColumn([1.1, 1.2, 1.3, 0], mask=is_unmatched, unit=unit)
        table[f"{name}_error"] = MaskedColumn([0.02] * 4, mask=is_unmatched, unit=unit, dtype="f4")
    table["radial_velocity"] = MaskedColumn([-8.1, 0, -7.2, 0], mask=[0, 1, 0, 1], unit="km.s**-1")
    table["radial_velocity_error"] = MaskedColumn([0.5, 0, 2.0, 0], mask=[0, 1, 0, 1], unit="km.s**-1")
    for band, offset in (("g", 0), ("bp", 0.5), ("rp", -0.5)):
        table[f"phot_{band}_mean_mag"] = MaskedColumn(np.arange(12, 16) + offset, unit="mag", dtype="f4")
        table[f"phot_{band}_mean_flux_over_error"] = np.float32(500)
    for band in ("j", "h", "ks"):
        table[f"{band}_m"] = MaskedColumn([11.5, 11.5, 13.5, 0], mask=is_unmatched, unit="mag", dtype="f4")
        table[f"{band}_msigcom"] = MaskedColumn([0.02] * 4, mask=[0, 0, band == "ks", 1], unit="mag")
    table["nu_eff_used_in_astrometry"] = MaskedColumn([1.5, 1.5, 0, 0], mask=[0, 0, 1, 1], unit="um**-1")
    table["pseudocolour"] = MaskedColumn([0, 0, 1.4, 0], mask=[1, 1, 0, 1], unit="um**-1")
    table["astrometric_params_solved"] = np.array([31, 31, 95, 3], "i2")
    table["ph_qual"] = np.array(["AAA", "AAA", "AAU", ""], object)
    table["tmass_id"] = np.array(["0608+2418", "0608+2418", "0609+2420", ""], object)
    return table[::-1]


def make_dr4_sources():
    """Give the first source a second, nearer but improbable DR3 neighbour, and the third only such a one."""
    table = make_sources()[[3, 3, 2, 1, 0]]
    table["j_m"][0], table["tmass_id"][0] = 9.0, "0607+2417"
    table["probable_match"] = MaskedColumn([False, True, True, False, False], mask=[0, 0, 0, 0, 1])
    table["angular_distance"] = MaskedColumn([1.0, 2, 3, 4, 0], mask=[0, 0, 0, 0, 1])
    table["tentative_parallax_bias"] = -0.012
    del table["astrometric_params_solved"]
    return table


class MockArchive(BaseHTTPRequestHandler):
    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        if self.path == "/tap/async":
            self.server.queries.append(form)
        self.server.running = form.get("PHASE") == "RUN"
        self.send_body(b"", 503 if self.server.fault == "down" else 303, Location="/tap/async/1")

    def do_DELETE(self):
        self.server.deleted += 1
        self.send_body(b"")

    def do_GET(self):
        fault = self.server.fault
        if self.path.startswith("/sesame/"):
            self.server.names.append(unquote(self.path.partition("?")[2]))
            body = b"#! *** Nothing found ***\n" if fault == "unknown" else b"%J 92.272 +24.336 = 06:09\n"
            self.send_body(body, 503 if fault == "down" else 200)
        elif self.path.endswith("results/result"):
            self.send_result(fault)
        elif fault == "unresponsive":
            self.server.finished.wait(10)
        else:
            self.server.finished.wait(0.2 * (fault == "delayed"))
            phase = {"slow": "EXECUTING", "failed": "ERROR"}.get(fault, "COMPLETED")
            self.send_body(JOB_XML.format(phase=phase if self.server.running else "PENDING").encode())

    def send_result(self, fault):
        table = make_sources()
        if "COUNT(*)" in self.server.queries[-1]["QUERY"]:
            table, fault = Table({"n": [self.server.count]})[: fault != "no count"], ""
        elif "gaiadr4" in self.server.queries[-1]["QUERY"]:
            table = make_dr4_sources()
        if "II/246/out" in self.server.queries[-1]["QUERY"]:
            table = Table({"_2MASS": ["0609+2420 ", "0610+2500 "], "Cflg": ["c00", "ddd"]})
            fault = "web page" if fault == "no flags" else ""
        rows = {"row limit": [0, 1], "short": [0, 1], "empty": slice(0), "repeated": [0, 1, 2, 2]}
        table = table[rows.get(fault, slice(None))]
        if fault == "empty":
            for name in ("ph_qual", "tmass_id"):
                table[name] = table[name].astype("U9")  # astropy cannot write an empty column of objects
        if fault == "no column":
            del table["ks_m"]
        document, file = votable.from_table(table), io.BytesIO()
        status = "OVERFLOW" if fault == "row limit" else "OK"
        document.resources[0].infos.append(votable.tree.Info(name="QUERY_STATUS", value=status))
        document.to_xml(file, tabledata_format="binary2")
        body = b"<html>Maintenance</html>" if fault == "web page" else file.getvalue()
        self.send_body(
            body[:-150] if fault.startswith("truncated") else body, length=len(body) if fault == "truncated" else None
        )

    def send_body(self, body, status=200, length=None, **headers):
        self.send_response(status)
        for name, value in {"Content-Length": length or len(body), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def server(monkeypatch):
    """Start the mock for every test, so that none can reach the real services."""
    with ThreadingHTTPServer(("127.0.0.1", 0), MockArchive) as server:
        vars(server).update(fault="", count=len(IDS), queries=[], names=[], deleted=0, finished=threading.Event())
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("CLUSTERFIT_TAP_URL", f"http://127.0.0.1:{server.server_port}/tap")
        monkeypatch.setenv("CLUSTERFIT_SESAME_URL", f"http://127.0.0.1:{server.server_port}/sesame/")
        monkeypatch.delenv("CLUSTERFIT_VIZIER_URL", raising=False)
        assert all(url.startswith("http://127.0.0.1:") for url in (Services().tap_url, Services().sesame_url))
        assert not Services().vizier_url
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.finished.set()
        server.shutdown()


def parse_last_circle(server):
    return [float(x) for x in re.search(r"CIRCLE\('ICRS',(.*?)\)", server.queries[-1]["QUERY"])[1].split(",")]


@pytest.mark.parametrize("suffix", [".ecsv", ".csv", ".fits", ".vot", ".XML"])
def test_saved_file_round_trips(tmp_path, suffix):
    save_fetched_catalog(fetch_catalog("α Per"), tmp_path / f"stars{suffix}")
    assert [file.name for file in tmp_path.iterdir()] == [f"stars{suffix}"]
    catalog = read_catalog(tmp_path / f"stars{suffix}")
    assert list(catalog.ids) == list(map(str, IDS))
    assert list(catalog.photometry) == ["G", "BP", "RP", "J", "H", "Ks"]
    assert_allclose(catalog.photometry["G"].errors, 1.0857 / 500, rtol=1e-4)
    assert_allclose(catalog.photometry["J"].values, [11.5, np.nan, 13.5, np.nan])
    assert_allclose(catalog.pmdec.values, [1.1, 1.2, 1.3, np.nan])
    assert_allclose(catalog.radial_velocity.values, [-8.1, np.nan, -7.2, np.nan])
    assert_allclose(catalog.radial_velocity.errors, [0.5, np.nan, 2.0, np.nan])
    assert catalog.dropped["Ks: upper limit"] == 1
    assert catalog.notes == ["Uncertainties of G, BP, RP come from Gaia's fluxes."]


@pytest.mark.parametrize("suffix", [".ecsv", ".csv", ".fits", ".vot"])
def test_flags_and_zero_point_columns_are_fetched(server, tmp_path, suffix):
    table = fetch_catalog("92.27 24.33", 12, services=Services(vizier_url=Services().tap_url))
    assert "gaia.nu_eff_used_in_astrometry, gaia.pseudocolour" in server.queries[1]["QUERY"]
    assert_allclose(parse_last_circle(server), [92.27, 24.33, 13 / 60], atol=1e-6)
    assert list(table["cc_flg"].filled("")) == ["000", "", "c00", ""]
    save_fetched_catalog(table, tmp_path / f"stars{suffix}")
    catalog = read_catalog(tmp_path / f"stars{suffix}")
    assert catalog.dropped["J: contaminated"] == 1
    assert catalog.parallax_zero_point.error < 0.0105  # no input of the zero point was imputed


@pytest.mark.parametrize("suffix", [".ecsv", ".csv", ".fits", ".vot"])
def test_dr4_is_fetched_with_its_parallax_bias_and_probable_matches(server, tmp_path, suffix):
    catalogs.fetch_cone("92.27 24.33", tmp_path / f"stars{suffix}", release="DR4")
    assert all("FROM gaiadr4.gaia_source" in form["QUERY"] for form in server.queries)
    assert "astrometric_params_solved" not in server.queries[1]["QUERY"]
    catalog = read_catalog(tmp_path / f"stars{suffix}")
    assert list(catalog.ids) == list(map(str, IDS))
    assert set(catalog.photometry) == {"G_dr4", "BP_dr4", "RP_dr4", "J", "H", "Ks"}
    assert_allclose(catalog.photometry["J"].values, [11.5, np.nan, np.nan, np.nan])
    assert_allclose(catalog.parallax_zero_point.values, -0.012)


def test_unknown_release_is_rejected_before_any_query(server):
    with pytest.raises(InputError, match="must be dr3 or dr4, got 'dr5'"):
        fetch_catalog("92.27 24.33", release="dr5")
    assert not server.queries


def test_download_is_kept_when_flag_query_fails(server, tmp_path, monkeypatch, capsys):
    server.fault = "no flags"
    monkeypatch.setenv("CLUSTERFIT_VIZIER_URL", Services().tap_url)
    catalogs.fetch_cone("92.27 24.33", tmp_path / "stars.fits")
    assert "lacks 2MASS's contamination flags" in capsys.readouterr().err
    assert len(read_catalog(tmp_path / "stars.fits")) == len(IDS)


def test_requests_have_expected_parameters(server):
    name = "Barnard's #1 & {co}?"
    fetch_catalog(name, 12)
    assert server.names == [name]
    count, download = server.queries
    assert (download["REQUEST"], download["LANG"], download["MAXREC"]) == ("doQuery", "ADQL", "5")
    assert count["QUERY"].partition("WHERE")[2] == download["QUERY"].partition("WHERE")[2]
    assert "Barnard" not in download["QUERY"]
    assert parse_last_circle(server) == [92.272, 24.336, 0.2]
    assert server.deleted == 2


@pytest.mark.parametrize(
    "text",
    [
        "97.65 -0.51",
        "97.65, -0.51",
        "06:30:36 -00:30:36",
        "06 30 36 −00 30 36",
        "6h30m36s -0d30m36s",
        "97d39m -0.51d",
    ],
)
def test_coordinates_are_parsed_without_name_resolution(server, text):
    fetch_catalog(text)
    assert_allclose(parse_last_circle(server), [97.65, -0.51, 0.5])
    assert server.names == []


@pytest.mark.parametrize(
    ("target", "radius", "message"),
    [
        ("400 10", 30, "not a position"),
        ("10 +95", 30, "not a position"),
        ("2168", 30, "not a position"),
        ("92,27 24,33", 30, "not a position"),
        (" ", 30, "Give a cluster's name"),
        ("M 35", 0, "radius"),
        ("M 35", 601, "radius"),
        ("M 35", np.nan, "radius"),
    ],
)
def test_invalid_arguments_are_rejected_before_any_request(server, target, radius, message):
    with pytest.raises(InputError, match=message):
        fetch_catalog(target, radius)
    assert server.names == server.queries == []


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("row limit", "truncated the result at its limit of 2 rows"),
        ("short", "2 rows for 4 sources"),
        ("empty", "0 rows for 4 sources"),
        ("repeated", "rows for 4 sources"),
        ("truncated", "failed"),
        ("truncated, with a length to match", "failed"),
        ("web page", "failed"),
        ("no column", "no column ks_m"),
        ("no count", "empty response"),
        ("failed", "Maximum execution time"),
        ("down", "failed"),
    ],
)
def test_incomplete_response_raises_input_error(server, fault, message):
    server.fault = fault
    with pytest.raises(InputError, match=message):
        fetch_catalog("92.27 24.33")


@pytest.mark.parametrize("fault", ["slow", "unresponsive"])
def test_timeout_raises_input_error(server, fault):
    server.fault = fault
    with pytest.raises(InputError, match=r"did not finish in 0\.3 s"):
        fetch_catalog("92.27 24.33", services=replace(Services(), timeout_s=0.3))


def test_status_response_may_exceed_pyvo_timeout(server, monkeypatch):
    monkeypatch.setattr("pyvo.dal.tap.DEFAULT_JOB_POLL_TIMEOUT", 0.05, raising=False)
    server.fault = "delayed"
    assert len(fetch_catalog("92.27 24.33")) == len(IDS)


@pytest.mark.parametrize(("fault", "message"), [("unknown", "has no match"), ("down", "failed")])
def test_unresolved_name_raises_input_error(server, fault, message):
    server.fault = fault
    with pytest.raises(InputError, match=f"'NGC 0': the name resolver {message}"):
        fetch_catalog("NGC 0")
    assert server.queries == []


@pytest.mark.parametrize(("count", "advice"), [(0, "larger"), (MAX_STARS + 1, "smaller")])
def test_source_count_out_of_range_is_rejected(server, count, advice):
    server.count = count
    with pytest.raises(InputError, match=f"{advice} radius"):
        fetch_catalog("M 35")
    assert len(server.queries) == 1


def test_missing_pyvo_raises_input_error(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyvo", None)
    with pytest.raises(InputError, match="needs pyvo"):
        fetch_catalog("M 35")


def test_existing_file_requires_overwrite(tmp_path):
    path, table = tmp_path / "stars.csv", Table({"Jmag": [12.5]})
    path.write_text("mine")
    with pytest.raises(InputError, match="--overwrite"):
        save_fetched_catalog(table, path)
    assert path.read_text() == "mine"
    save_fetched_catalog(table, path, overwrite=True)
    assert len(read_catalog(path)) == 1


def test_failed_write_preserves_existing_file(tmp_path, monkeypatch):
    def raise_disk_full(*_, **__):
        raise OSError(28, "No space left on device")

    (tmp_path / "stars.csv").write_text("mine")
    monkeypatch.setattr(Table, "write", raise_disk_full)
    with pytest.raises(InputError, match="No space left"):
        save_fetched_catalog(Table(), tmp_path / "stars.csv", overwrite=True)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize(
    ("name", "message"),
    [("stars.xlsx", "end the name with"), ("absent/stars.csv", "does not exist"), ("a.csv", "a directory")],
)
def test_invalid_destination_is_rejected(tmp_path, name, message):
    (tmp_path / "a.csv").mkdir()
    with pytest.raises(InputError, match=message):
        check_destination(tmp_path / name, overwrite=True)
