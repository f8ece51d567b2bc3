"""Time the pages in headless Chromium, and measure what they add to a fit and to a survey. All data are simulated.

python scripts/benchmark_pages.py [slider] [report] [survey_page] [survey_overhead] [command --other CHECKOUT]
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from cpu_timing import measure_cpu_time
from playwright.sync_api import Browser, sync_playwright

import clusterfit
from clusterfit.plotting.fit.diagram.projection import Projection
from clusterfit.report.page import render_report
from clusterfit.report.preview import PREVIEW_FILE, render_preview
from clusterfit.report.saving import render_result_files
from clusterfit.result.compaction import compact_fit
from clusterfit.surveys.page import render_page_files
from clusterfit.surveys.table import build_dataframe, build_row

REPEAT_COUNT = 5
CLUSTER = {"logage": 8.7, "mh": 0.0, "distance_pc": 1000.0, "ebv": 0.2, "bands": "G,BP,RP", "survey": "gaia"}
# Each latency runs from a slider's input event until the frame after the one that paints its isochrone.
SLIDER_SCRIPT = """async () => {
  const latencies = [], slider = getElement("logage-slider"), nextFrame = () => new Promise(requestAnimationFrame);
  for (let step = 0; step < 60; step++) {
    const start = performance.now();
    const received = new Promise(resolve => getElement("cmd").addEventListener("isochrone", resolve, {once: true}));
    slider.value = 7 + step / 20;
    slider.dispatchEvent(new Event("input", {bubbles: true}));
    await received;
    await plot.view.ready;
    await nextFrame();
    latencies.push(performance.now() - start);
  }
  return latencies;
}"""
# The time since navigation at which the plots are painted, and a search has updated the table
RESPONSE_SCRIPT = """async () => {
  await Promise.all([...document.querySelectorAll(".plot")].map(({plot}) => plot.view.ready));
  getElement("search").value = "12";
  getElement("search").dispatchEvent(new Event("input"));
  await new Promise(resolve => requestAnimationFrame(() => requestAnimationFrame(resolve)));
  return performance.now() / 1000;
}"""


@contextmanager
def launch_browser() -> Iterator[Browser]:
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    with sync_playwright() as playwright:
        options = {"executable_path": shutil.which("chromium"), "chromium_sandbox": not is_root}
        yield playwright.chromium.launch(args=["--disable-gpu"], **options)


def simulate_cone(star_count: int, member_count: int, seed: int = 0) -> object:
    field = {"field_stars": star_count - member_count, "radius_arcmin": 40} if star_count > member_count else {}
    return clusterfit.simulate(**CLUSTER, stars=member_count, seed=seed, **field)


def print_opening_time(label: str, path: Path) -> None:
    times = []
    with launch_browser() as browser:
        for _ in range(REPEAT_COUNT):
            with browser.new_context(viewport={"width": 1280, "height": 900}) as context:  # with an empty cache
                (page := context.new_page()).goto(path.as_uri())
                page.wait_for_selector("body[data-ready]")
                times.append(page.evaluate(RESPONSE_SCRIPT))
    print(f"{label}, {path.stat().st_size / 1e6:.1f} MB: median {np.median(times):.2f} s, max {max(times):.2f} s")


def benchmark_slider(directory: Path, other: Path | None) -> None:
    for star_count in 1000, 100_000:
        with clusterfit.explore(simulate_cone(star_count, 1000)) as explorer, launch_browser() as browser:
            (page := browser.new_page()).goto(explorer.url)
            page.wait_for_selector("body[data-ready]", timeout=120_000)
            median, high = np.percentile(page.evaluate(SLIDER_SCRIPT), [50, 95])
        print(f"Slider over {star_count:,} stars: median {median:.0f} ms, 95th percentile {high:.0f} ms")


def benchmark_report(directory: Path, other: Path | None) -> None:
    (result := clusterfit.fit(simulate_cone(100_000, 3000))).save(directory / "fit")
    print_opening_time(f"Report of {result.info.n_stars:,} stars", directory / "fit" / "report.html")


def benchmark_survey_page(directory: Path, other: Path | None) -> None:
    """Copy one fit's row 7,000 times, with random names, positions, ages and distances."""
    row, rng = build_row(clusterfit.fit(simulate_cone(200, 200)).record, "clusters/one"), np.random.default_rng(0)
    rows = []
    for index in range(7000):
        factors = {name: rng.lognormal(0, 0.7) for name in ("age_myr", "distance_pc", "ebv", "mh")}
        scaled = {key: row[key] * factor for name, factor in factors.items() for key in row if key.startswith(name)}
        position = {"ra": rng.uniform(0, 360), "dec": rng.uniform(-60, 60)}
        rows.append(row | scaled | position | {"cluster": f"Cluster {index}"})
    frame, start = build_dataframe(rows), time.process_time()
    files = render_page_files("survey", frame, dict.fromkeys(frame["cluster"], "report.html"), None, [], [], False)
    print(f"Writing the page of 7,000 clusters: {time.process_time() - start:.2f} CPU s")
    (directory / "index.html").write_bytes(files["index.html"])
    print_opening_time("Page of 7,000 clusters", directory / "index.html")


def measure_cluster_costs(star_count: int) -> tuple[float, float, float]:
    """Return a survey's CPU seconds for one cluster, those of its report and preview, and its megabytes."""
    stars = simulate_cone(star_count, star_count, seed=star_count)
    result, fit_s = measure_cpu_time(lambda: compact_fit(clusterfit.fit(stars, threads=1)))
    files, files_s = measure_cpu_time(lambda: render_result_files(result, False, in_survey=True))

    def render_pages() -> None:
        diagram = Projection.from_bands(result).build_diagram()
        render_report(result, {PREVIEW_FILE: render_preview(diagram)}, diagram)

    return fit_s + files_s, measure_cpu_time(render_pages)[1], sum(map(len, files.values())) / 1e6


def benchmark_survey_overhead(directory: Path, other: Path | None) -> None:
    for star_count in 30, 100, 300, 500, 1000:
        total_s, pages_s, megabytes = measure_cluster_costs(star_count)
        cost = f"{1000 * pages_s:.0f} ms, {pages_s / total_s:.1%} of {total_s:.2f} CPU s"
        print(f"{star_count} stars: report and preview take {cost}; {megabytes:.2f} MB without summary.json")


def benchmark_command(directory: Path, other: Path | None) -> None:
    """Alternate `clusterfit fit --example` between this checkout and `other`, with this interpreter."""
    checkouts = [Path(__file__).resolve().parents[1], *([other.resolve()] if other else [])]
    times = np.empty((REPEAT_COUNT + 1, len(checkouts)))
    for repeat, index in np.ndindex(times.shape):
        command = [sys.executable, "-m", "clusterfit", "fit", "--example", "--out", directory / f"command_{index}"]
        environment, start = os.environ | {"PYTHONPATH": str(checkouts[index])}, os.times()
        subprocess.run(command, cwd=checkouts[index], env=environment, capture_output=True, check=True)
        times[repeat, index] = sum(os.times()[2:4]) - sum(start[2:4])
    medians = np.median(times[1:], axis=0)  # the first run may compile
    ratio = f", against {medians[1]:.2f}: a ratio of {medians[0] / medians[1]:.2f}" if other else ""
    print(f"The command with figures and report: {medians[0]:.2f} CPU s{ratio}")


if __name__ == "__main__":
    functions = benchmark_slider, benchmark_report, benchmark_survey_page, benchmark_survey_overhead, benchmark_command
    parts = {function.__name__.removeprefix("benchmark_"): function for function in functions}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", choices=parts, help="all by default")
    parser.add_argument("--other", type=Path, help="another checkout, to compare the command with")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        for part in arguments.parts or parts:
            parts[part](Path(temporary_directory), arguments.other)
