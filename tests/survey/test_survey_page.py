import re
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

import numpy as np
import pandas as pd
import pytest
from browsing import download_csv, drag_pointer, find_clipped_text, get_pixel, list_cells, print_to_text
from survey_helpers import NAMES, build_table, read_mtimes, run_survey

from clusterfit import InputError
from clusterfit.plotting.layout.panels import FigureOptions
from clusterfit.plotting.survey.population import draw_comparison
from clusterfit.plotting.survey.reference import pair_with_reference
from clusterfit.surveys.flags import MEANINGS
from clusterfit.surveys.page import render_page_files
from clusterfit.surveys.reference import read_reference

MARKUP = ["<b>x</b>", "</script><i>", "<!--", "a &amp; b", "=1+1", "{{ 7 }}", "$x_$"]


def list_names(page):
    return list_cells(page, "clusters")


@pytest.fixture
def write_page(baseline, tmp_path):
    """Write the page of `count` copies of one fit, with some columns replaced, and return its path."""

    def write_copies(count, **columns):
        frame = baseline.table.to_pandas().iloc[[0] * count].reset_index(drop=True)
        frame = frame.assign(flags="", limits="", message="", cluster=[f"C {i}" for i in range(count)]).assign(
            **columns
        )
        files = render_page_files("copies", frame, dict.fromkeys(frame["cluster"], ""), None, [], [], False)
        (tmp_path / "index.html").write_bytes(files["index.html"])
        return tmp_path / "index.html"

    return write_copies


def test_page_sorts_filters_links_and_escapes_names(baseline, saved_out, open_page):
    stars = pd.concat([build_table(NAMES), build_table(MARKUP).groupby("cluster").head(3)])
    reference = pd.DataFrame({"Name": ["sim_0", "SIM1", "Sim 2"], "logAge": baseline.table["logage"][:3] - 0.25})
    before = read_mtimes(saved_out)
    table = run_survey(stars, out := saved_out.rename(saved_out.with_name("<i>")), reference=reference, plots=None)
    assert before.items() < read_mtimes(out).items()  # the reference changes no fit
    page = open_page(out / "index.html")
    assert sorted(list_names(page)) == sorted(NAMES + MARKUP) and page.locator("b, i").count() == 0
    widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
    assert len(widths) == 2 and min(widths) > 1000
    assert page.inner_text("#comparison tbody").split("\t")[1:4] == ["3", "+0.250", "0.000"]
    links = page.evaluate("[...document.links].map(link => link.href)")
    assert len(set(links)) == len(table) + 4 and all(Path(url2pathname(urlparse(x).path)).is_file() for x in links)
    for expected in NAMES, NAMES[::-1]:
        page.click("#clusters th:has-text('Distance (pc)')")
        assert list_names(page)[:6] == expected
    page.fill("#search", "sim_3")
    assert list_names(page) == ["Sim 3"]
    (row,) = download_csv(page).to_dict("records")
    assert float(row["distance_pc"]) == pytest.approx(baseline.table["distance_pc"][3], abs=0.051)

    page.fill("#search", "")
    page.select_option("#flag", "not_ok")
    assert sorted(list_names(page)) == sorted(MARKUP)
    assert sorted(download_csv(page)["cluster"]) == sorted(name.replace("=1", "'=1") for name in MARKUP)
    order = list_names(page)
    page.get_by_role("link", name="<b>x</b>").click()
    assert page.inner_text("h1") == "<b>x</b>" and "The fit failed" in page.inner_text("#status")
    page.go_back()
    page.wait_for_selector("body[data-ready]")
    assert page.input_value("#flag") == "not_ok" and list_names(page) == order


def test_gallery_shows_every_cmd_and_reports_link_back(saved_out, open_page):
    page = open_page(saved_out / "index.html")
    page.select_option("#view", "gallery")
    page.locator("#gallery img").last.scroll_into_view_if_needed()
    page.wait_for_function("() => [...document.querySelectorAll('#gallery img')].every(image => image.naturalWidth)")
    assert page.locator("#gallery img").count() == len(NAMES)
    page.get_by_alt_text("Colour-magnitude diagram of Sim 2").click()
    page.wait_for_selector("#cmd canvas")
    assert page.inner_text("h1") == "Sim 2" and not page.is_visible("img.fallback")
    report_url = page.url
    page.click("nav a")
    assert page.inner_text("#counts").startswith("6 clusters")
    (saved_out / "reports.js").unlink()
    page.goto(report_url)
    assert page.is_visible("img.fallback") and page.evaluate("document.images[0].naturalWidth")


def test_preview_draws_the_members_along_the_isochrone(baseline):
    directory = baseline.out / baseline.table["folder"][0]
    paths = dict(re.findall(r'id="(\w+)".* d="([^"]*)"', (directory / "cmd_preview.svg").read_text()))
    members, curve = (np.array(re.findall(r"(-?\d+) (-?\d+)", paths[key]), float) for key in ("members", "isochrone"))
    assert len(members) > 0.7 * baseline.table["n_members"][0]
    assert np.median(np.linalg.norm(members[:, None] - curve, axis=2).min(axis=1)) < 15  # of 400
    assert curve[0, 1] > curve[-1, 1]  # the faintest stars are at the bottom
    assert sum(path.stat().st_size for path in directory.iterdir()) < 500_000


def test_points_name_their_cluster_and_link_with_the_table(write_page, open_page):
    columns = {"X": [-500.0, 0, 500], "Y": [0.0, 300, 600], "Z": 10.0, "R_GC": [8600.0, 8100, 7600]}
    columns |= {"mh": [-0.1, 0.0, 0.1], "mh_err_total": 0.1, "mh_prior_fraction": [0.4, 0.6, 0.4]}
    page = open_page(write_page(3, cluster=MARKUP[:3], age_myr=[10.0, 100, 1000], n_members=50.0, **columns))
    for plot, point in ("plane", (-500, 0)), ("height", (8600, 10)), ("population-1", (10, 50)):
        page.mouse.move(*get_pixel(page, plot, *point))
        assert page.locator(f"#{plot} .tooltip:visible").inner_text().startswith("<b>x</b>\nok\nAge (Myr): 10")
    drag_pointer(page, "plane", (-200, 100), (600, 640))
    assert sorted(list_names(page)) == sorted(MARKUP[1:3])
    page.select_option("#population-1-x", "R_GC")
    assert page.evaluate("[...getElement('population-1').plot.selectionLayer.data_source.data.x].sort()") == [
        7600,
        8100,
    ]
    page.click("#clear")
    page.hover("#clusters td:has-text('<b>x</b>')")
    assert page.evaluate("[...getElement('plane').plot.ringLayer.data_source.data.x]") == [-500]
    page.select_option("#population-1-y", "mh")
    values = page.evaluate("[...getElement('population-1').plot.layers[0].data_source.data.y].filter(isFinite)")
    assert values == [-0.1, 0.1] and page.inner_text("#population-1-omitted") == "Omitted as mostly prior: 1"
    assert page.locator("#clusters td:has-text('(prior)')").count() >= 1


def test_search_ignores_leading_zeros_and_limits_sort_by_their_value(write_page, open_page):
    names, limits = ["FSR_0123", "FSR_1023", "NGC 188"], ["", "age_myr<900", ""]
    page = open_page(write_page(3, cluster=names, age_myr=[500.0, 20, 100], limits=limits))
    page.click("#clusters th:has-text('Age (Myr)')")
    assert list_names(page) == ["NGC 188", "FSR_0123", "FSR_1023"]
    for query, expected in ("FSR 123", names[:1]), ("fsr 0", names[:1]), ("NGC_0188", names[2:]):
        page.fill("#search", query)
        assert list_names(page) == expected


def test_truncated_table_is_sorted_numerically_over_all_rows(write_page, open_page):
    page, names = open_page(write_page(210, distance_pc=np.linspace(1500, 50, 210))), [f"C {i}" for i in range(210)]
    assert list_names(page) == names[:200]
    page.click("#clusters th:has-text('Distance (pc)')")
    assert list_names(page) == names[::-1][:200]
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert list_names(page) == names[::-1]
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    page.click("#all")
    assert list_names(page) == names[::-1]


def test_flags_and_numbers_are_whole_on_screens_and_paper(write_page, open_page):
    page = open_page(write_page(31, flags="poor_fit no_turn_off", status="unreliable", message="A reason. " * 9))
    assert page.get_attribute("#clusters td >> text=poor fit", "title") == MEANINGS["poor_fit"]
    assert MEANINGS["no_turn_off"] in page.inner_text("#meanings")
    text = print_to_text(page)
    assert set(re.findall(r"C (\d+)", text)) == set(map(str, range(31))) and text.count("Binary fraction") > 1
    for width in 1280, 390:
        page.set_viewport_size({"width": width, "height": 900})
        assert find_clipped_text(page) == []


def test_every_documented_flag_has_a_meaning():
    section = (Path(__file__).parents[2] / "docs" / "results.md").read_text().split("## Warnings")[1].split("\n## ")[0]
    flags = re.findall(r"`(\w+)`", "".join(re.findall(r"^\| `[^|]*", section, re.M)))
    assert len(flags) > 10 and set(flags) <= MEANINGS.keys()


def test_reference_is_matched_by_name_and_converted_to_standard_units(tmp_path):
    (tmp_path / "published.csv").write_text(
        "Published values\nName;A_V;Dist (kpc);Z\nngc_0188;0,2;1,8;700\nESO 1-23;99.999;-1;5\nm67;1;1;1\nM67;2;2;2\n"
    )
    names = ["NGC 188", "ESO 12-3", "ESO_1_23", "M67", "M 67"]
    reference = read_reference(tmp_path / "published.csv", {"distance_pc": "3"}, names)
    expected = {"distance_pc": [1800, np.nan, 2000], "av": [0.2, np.nan, 2]}
    pd.testing.assert_frame_equal(reference, pd.DataFrame(expected, ["NGC 188", "ESO_1_23", "M67"]))


@pytest.mark.parametrize(
    ("table", "columns", "message"),
    [
        ({"cluster": ["b"], "av": [1]}, {}, "none of the survey's clusters"),
        ({"cluster": ["a", "a"], "av": [1, 2]}, {}, "2 entries"),
        ({"cluster": ["a"], "AgeNN": [1]}, {}, "--reference-column logage=NAME"),
        ({"object": ["a"], "av": [1]}, {}, "--reference-column cluster=NAME"),
        ({"cluster": ["a"], "av": ["high"]}, {}, "not a number"),
        ({"cluster": ["a"], "av": [1]}, {"age": "av"}, "cannot set 'age'"),
    ],
)
def test_invalid_reference_raises_input_error(table, columns, message):
    with pytest.raises(InputError, match=message):
        read_reference(pd.DataFrame(table), columns, ["a"])


def test_the_comparison_pairs_clusters_by_name():
    fitted = pd.DataFrame({"age_myr": [100, 1000, 10, 5]}, list("abcd"))
    fitted = fitted.assign(age_myr_lower_total=[90, 990, 9, 4], age_myr_upper_total=[110, 1010, 11, 6])
    (pairs,) = pair_with_reference(fitted, pd.DataFrame({"age_myr": [1, 10, 90, np.nan]}, list("cbad")))
    assert (pairs.clusters, pairs.offset, pairs.two_sigma_coverage) == (list("abc"), 1, pytest.approx(1 / 3))
    assert pairs.scatter == pytest.approx(1.4826 * np.log10(9))
    drawn = [line for line in draw_comparison([pairs], FigureOptions()).axes[0].lines if line.get_marker() == "o"]
    assert drawn[0].get_xydata().tolist() == [[90, 100], [10, 1000], [1, 10]]
