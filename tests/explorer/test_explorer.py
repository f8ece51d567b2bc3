"""The explorer: its page in a browser, its server's guards, and the command that it writes."""

import http.client
import io
import json
import shlex
import signal
import subprocess
import sys
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from urllib.parse import urlencode, urlparse

import numpy as np
import pandas as pd
import pytest
from browsing import download_file, drag_pointer, find_clipped_text, get_pixel
from pypdf import PdfReader

import clusterfit
from clusterfit import InputError
from clusterfit.bundled import example_catalog
from clusterfit.cli.main import main
from clusterfit.explorer.command import format_fit_command
from clusterfit.settings import Settings

VIEW = {"colour": "J-Ks", "magnitude": "J", "grid": "parsec", "logage": 8, "mh": 0, "distance_modulus": 9, "ebv": 0}


@pytest.fixture(scope="module")
def explorer():
    with clusterfit.explore(example_catalog(), name="<b>A</b>", seed=3, min_ess=50, max_steps=100) as running:
        yield running


def send_request(url, path, method="GET", **headers):
    connection = http.client.HTTPConnection(urlparse(url).netloc, timeout=60)
    connection.request(method, path, headers={name.replace("_", "-"): value for name, value in headers.items()})
    with connection.getresponse() as response:
        content = response.read()
    connection.close()
    return response.status, content.decode(errors="replace"), response.headers


def get_curve(page, name):
    script = "name => { const {x, y} = plot.lines.get(name).data; return [[...x], [...y]]; }"
    return np.transpose(page.evaluate(script, name))


def wait_for_isochrone(page):
    page.wait_for_function("() => !isRequestPending && plot.lines.has('isochrone')")


def test_sliders_move_the_python_isochrone_in_any_bands_and_grid(explorer, open_page):
    page = open_page(explorer.url)
    assert page.inner_text("h1") == "<b>A</b>"
    page.select_option("#colour", "H-Ks")
    page.select_option("#magnitude", "Ks")
    page.wait_for_function("() => plottedAxes.magnitude === 'Ks'")
    page.select_option("#grid", "mist")
    for name, value in {"logage": "9.1", "mh": "-0.2", "distance_modulus": "10", "ebv": "0.3"}.items():
        page.fill(f"#{name}-slider", value)
    wait_for_isochrone(page)
    table = clusterfit.isochrone(logage=9.1, mh=-0.2, distance_pc=1000, ebv=0.3, bands="H-Ks,Ks", grid="mist")
    curve, binaries, expected = get_curve(page, "isochrone"), get_curve(page, "binaries"), table["H-Ks", "Ks"]
    is_drawn = np.isfinite(curve[:, 0])
    assert is_drawn.mean() > 0.7 and page.inner_text("#distance_modulus output") == "1,000 pc"
    np.testing.assert_allclose(curve[is_drawn], expected.to_pandas()[is_drawn], atol=1e-4)
    np.testing.assert_allclose(binaries, curve[: len(binaries)] - [0, 0.7526], atol=2e-4)

    drag_pointer(page, "cmd", (0, 9), (0.2, 11.5))
    page.select_option("#journal", "mnras")
    (sheet,) = PdfReader(io.BytesIO(download_file(page, "text=Save PDF"))).pages
    text = "".join(sheet.extract_text().split())
    assert float(sheet.mediabox.width) == pytest.approx(244 * 72 / 72.27, abs=0.1)
    assert "MIST" in text and "logage=9.10" in text and "10.5" in text  # a tick of the zoomed axis only
    page.set_viewport_size({"width": 390, "height": 844})
    assert find_clipped_text(page) == []


def test_fit_button_shows_the_result_and_a_command_that_repeats_it(explorer, open_page, tmp_path):
    page = open_page(explorer.url)
    page.check("#shown-bands-only")
    page.click("#fit")
    page.wait_for_selector("#progress:has-text('Done')", timeout=300_000)
    result = explorer.result
    assert result.info.bands == ["J", "Ks"] and "Age (Myr)" in page.inner_text("#result")
    shown_logage = float(page.input_value("#logage [type=number]"))
    assert shown_logage == pytest.approx(np.median(result.draws["logage"]), abs=1e-3)
    assert page.is_visible("#fit-key") and page.locator("b").count() == 0
    star = result.stars.loc[result.stars["J"].idxmin()]
    page.mouse.move(*get_pixel(page, "cmd", star["J"] - star["Ks"], star["J"]))
    assert "class: " in page.locator(".tooltip:visible").inner_text()
    with pytest.raises(SystemExit):
        main([*shlex.split(page.inner_text("#command"))[1:], "--no-plots", "--out", str(tmp_path)])
    repeated = clusterfit.load_result(tmp_path)
    assert (repeated.name, repeated.parameters) == (result.name, result.parameters)
    assert "For a paper" in send_request(explorer.url, "/report")[1]


def test_notebook_on_another_origin_embeds_the_page_only_with_the_token(explorer, open_page, tmp_path):
    (tmp_path / "index.html").write_text(f'{explorer._repr_html_()}<iframe id="plain" src="{explorer.url}"></iframe>')
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as notebook:
        threading.Thread(target=notebook.serve_forever, args=[0.05], daemon=True).start()
        page = open_page(f"http://localhost:{notebook.server_port}/", is_interactive=False)
        frame = page.frame_locator("iframe").first
        frame.locator("body[data-ready]").wait_for()
        frame.locator("#logage-slider").fill("9")
        assert frame.locator("#logage output").inner_text() == "1,000 Myr"
        assert page.frame_locator("#plain").locator("#fit").count() == 0
        notebook.shutdown()


@pytest.mark.parametrize(
    ("path", "method", "headers", "expected"),
    [
        ("/state", "GET", {"Sec_Fetch_Site": "same-origin"}, 200),
        ("/state", "GET", {"Host": "example.invalid"}, 403),
        ("/state", "GET", {"Sec_Fetch_Site": "cross-site"}, 403),
        ("/?token=wrong", "GET", {"Sec_Fetch_Site": "same-site"}, 403),
        ("/fit", "POST", {"Origin": "http://example.invalid"}, 403),
        ("/fit", "GET", {}, 405),
        ("/pyproject.toml", "GET", {}, 404),
        ("/../pyproject.toml", "GET", {}, 404),
    ],
)
def test_server_answers_only_its_own_page(explorer, path, method, headers, expected):
    assert send_request(explorer.url, path, method, **headers)[0] == expected


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"grid": "pyproject.toml"}, "There is no grid"),
        ({"magnitude": "V"}, "do not have 'V'"),
        ({"logage": 12}, "outside the grid"),
        ({"mh": "nan"}, "outside the grid"),
        ({"ebv": -1}, "ebv"),
    ],
)
def test_invalid_request_gets_a_message(explorer, change, message):
    status, text, _ = send_request(explorer.url, f"/isochrone?{urlencode(VIEW | change)}")
    assert status == 400 and message in text


def test_invalid_arguments_raise_input_error(explorer, example_fit):
    for source, options, message in (
        (example_catalog(), {"port": urlparse(explorer.url).port}, "Cannot listen"),
        (example_catalog(), {"port": 70_000}, "port"),
        (example_fit, {"grid": "mist"}, "keeps its own options"),
        (pd.DataFrame({"J": np.linspace(9, 14, 30)}), {}, "band"),
    ):
        with pytest.raises(InputError, match=message):
            clusterfit.explore(source, **options)


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_command_serves_a_saved_fit_on_loopback_until_interrupted(example_fit, tmp_path):
    example_fit.save(tmp_path, plots=False)
    command = [sys.executable, "-m", "clusterfit", "explore", tmp_path, "--no-browser"]
    restore_interrupts = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a background job ignores them
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, preexec_fn=restore_interrupts) as process:
        try:
            url = process.stdout.readline().strip()
            assert url.startswith("http://127.0.0.1:")
            state = json.loads(send_request(url, "/state")[1])
            assert state["values"]["logage"] == pytest.approx(np.median(example_fit.draws["logage"]))
            assert "--bands J,Ks --seed 1" in state["result"]
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 0
        finally:
            process.kill()


def test_command_round_trips_every_kind_of_option(monkeypatch, tmp_path):
    def capture_settings(catalog, config, name, threads, progress, **options):
        raise SystemExit((name, Settings().with_options(catalog=catalog, **options)))

    monkeypatch.setattr("clusterfit.fitting.fit", capture_settings)
    settings = Settings().with_options(
        **{"catalog": "a b.csv", "bands": "J,Ks", "grid": "mist", "kind": "field", "astrometry": False},
        **{"complete": True, "parallax_zero_point": -0.02, "masks": ["10,-5,2", "11,5,1"], "limits": {"J-Ks": "0,"}},
        **{"priors": {"mh": "normal:0,0.1"}, "select": {"name": "it's; $x"}, "columns": {"J": "j"}, "measured": "m"},
    )
    with pytest.raises(SystemExit) as exit_info:
        main([*shlex.split(format_fit_command(settings.as_dict(), "M 35"))[1:], "--no-plots", "--out", str(tmp_path)])
    assert exit_info.value.code == ("M 35", settings)
    assert format_fit_command(Settings(seed=2).as_dict(), "cluster") == "clusterfit.fit(table, seed=2)"
