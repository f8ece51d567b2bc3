import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

import clusterfit
from clusterfit.bundled import example_catalog
from clusterfit.grids.loading import load_grid
from clusterfit.photometry import passbands
from clusterfit.photometry.bands import BANDS
from clusterfit.photometry.spectra import WAVELENGTHS_UM
from clusterfit.simulation import Simulation

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """The directory of real catalogs and isochrone files beside the checkout."""
    directory = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not directory.is_dir():
        pytest.skip("no ../shared/data")
    return directory


@pytest.fixture
def unregister_added_bands():
    """Remove user-defined bands, when called and after the test. Tables are cached by name, so names must be unique."""

    def unregister_bands():
        while passbands.REGISTERED_PASSBANDS:
            del BANDS[passbands.REGISTERED_PASSBANDS.popitem()[0]]

    yield unregister_bands
    unregister_bands()


@pytest.fixture
def write_curve_file(tmp_path, unregister_added_bands):
    """Write a bundled band's transmission curve as a user's filter file, and return its path."""

    def write_file(band, name="curve.dat"):
        np.savetxt(tmp_path / name, np.column_stack([1e4 * WAVELENGTHS_UM, passbands.get_passband(band)]))
        return tmp_path / name

    return write_file


@pytest.fixture(scope="module")
def browser():
    """Headless Chromium. Playwright's event loop occupies this thread, so it does not outlive the module."""
    from playwright.sync_api import sync_playwright

    if not (executable := shutil.which("chromium")):
        pytest.skip("no chromium on PATH")
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    with sync_playwright() as playwright:
        options = {"executable_path": executable, "chromium_sandbox": not is_root}
        yield playwright.chromium.launch(args=["--disable-gpu"], **options)


@pytest.fixture
def open_page(browser):
    """Open a path or URL and wait for its plots. The test fails on any script error or request to another host."""
    contexts, problems = [], []

    def check_request(request):
        if not request.url.startswith(("file:", "data:", "blob:", "http://127.0.0.1:", "http://localhost:")):
            problems.append(request.url)

    def load_page(target, width=1280, is_interactive=True, **options):
        options["permissions"] = ["clipboard-read", "clipboard-write"]
        contexts.append(browser.new_context(viewport={"width": width, "height": 900}, **options))
        page = contexts[-1].new_page()
        page.on("pageerror", problems.append)
        page.on("request", check_request)
        page.goto(target if isinstance(target, str) else target.as_uri())
        if is_interactive:
            page.wait_for_selector("body[data-ready]")
        return page

    yield load_page
    for context in contexts:
        context.close()
    assert problems == []


@pytest.fixture(scope="session")
def example_fit():
    """The bundled, simulated cluster in J and Ks."""
    return clusterfit.fit(example_catalog(), bands="J,Ks", seed=1, threads=1)


@pytest.fixture(scope="session")
def simulate_catalog():
    """Draw a catalog: by default, 300 members of a 500 Myr old cluster at 1 kpc, observed by Gaia."""

    def draw_catalog(seed=0, grid="parsec", **overrides):
        cluster = {"logage": 8.7, "mh": 0.0, "distance_pc": 1000.0, "ebv": 0.2, "binary_fraction": 0.3}
        observation = {"bands": ["G", "BP", "RP"], "stars": 300, "survey": "gaia"}
        return Simulation(**cluster | observation | overrides).draw_catalog(
            load_grid(grid), np.random.default_rng(seed)
        )

    return draw_catalog
