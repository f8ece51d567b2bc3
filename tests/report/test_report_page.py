"""The report, in a browser."""

import io
import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from browsing import download_csv, drag_pointer, find_clipped_text, get_pixel, list_cells, print_to_text, remove_scripts
from edits import make_unreliable, replace_summary
from PIL import Image
from pypdf import PdfReader

from clusterfit.model.labels import get_label
from clusterfit.report import interactive
from clusterfit.report.page import render_report
from clusterfit.report.priors import describe_prior

NAME = "</title><b>NGC_2168 & 50%</b><script>document.title='ran'</script>"
IDS = ["</script><b>1</b>", '=HYPERLINK("a","b")', "5735738857440099840"]


@pytest.fixture(scope="module")
def fit(example_fit):
    """The example, with markup in its text. Its first three members have isolated proper motions."""
    stars, rng = example_fit.stars.copy(), np.random.default_rng(0)
    stars[["x", "y", "pmra", "pmdec"]] = rng.uniform(-1, 1, (len(stars), 4))
    rows = stars.index[stars["p_member"] > 0.9][:3]
    stars.loc[rows, "id"], stars.loc[rows, "pmra"], stars.loc[rows, "pmdec"] = IDS, [3, 3, 3.5], [0, 1, 1]
    return replace(replace_summary(make_unreliable(example_fit), name=NAME), stars=stars)


@pytest.fixture(scope="module")
def report_path(fit, tmp_path_factory):
    """The saved report, away from the fit's other files."""
    fit.save(directory := tmp_path_factory.mktemp("fit"))
    return (directory / "report.html").rename(tmp_path_factory.mktemp("report") / "report.html")


def get_selected_count(page, plot_id):
    return page.evaluate("id => getElement(id).plot.selectionLayer.data_source.data.x.length", plot_id)


def test_report_is_self_contained_and_runs_no_user_script(fit, report_path, open_page):
    html = remove_scripts(report_path.read_text())
    assert not re.search(r'(src|href)="(?!data:)', html) and "<script src" not in report_path.read_text()
    assert "simulated_ngc2168_like.csv" in html and fit.info.settings["catalog"] not in report_path.read_text()
    page = open_page(report_path, offline=True)
    assert page.inner_text("h1") == NAME and page.title().startswith(NAME) and page.locator("b").count() == 0
    texts = page.evaluate("[...document.images].map(image => image.alt)")
    assert len(set(texts)) == 3 and all("age of 160 +61 -35 Myr" in text for text in texts)
    pixels = np.array(Image.open(io.BytesIO(page.locator("#cmd").screenshot())).convert("RGB"), int)
    is_isochrone = pixels[..., 0] - pixels[..., 2] > 150  # orange
    assert is_isochrone.sum() > 200 and not is_isochrone[:25].any() and not is_isochrone[-40:].any()  # the margins
    page.emulate_media(color_scheme="dark")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(16, 17, 19)"


def test_stars_are_identified_selected_filtered_and_downloaded(fit, report_path, open_page):
    page, stars = open_page(report_path), fit.stars.set_index("id")
    page.mouse.move(*get_pixel(page, "motions", 3, 0))
    lines, star = page.locator("#motions .tooltip:visible").inner_text().splitlines(), stars.loc[IDS[0]]
    assert lines[:2] == [f"id: {IDS[0]}", f"class: {star['class']}"]
    assert f"J-Ks: {star['J'] - star['Ks']:.3f} mag" in lines

    drag_pointer(page, "motions", (2, -0.5), (3.4, 1.5))
    assert sorted(list_cells(page, "stars")) == sorted(IDS[:2])
    assert [get_selected_count(page, plot) for plot in ("cmd", "sky", "motions")] == [2, 2, 2]
    assert sorted(download_csv(page)["id"]) == sorted([IDS[0], f"'{IDS[1]}"])
    page.click("#motions [title^='Lasso']")
    drag_pointer(page, "motions", (2, 0.5), (3.25, 0.5), (3.25, 1.5), (2, 1.5))
    assert list_cells(page, "stars") == [IDS[1]]
    page.click("#clear")
    members, expected = download_csv(page).set_index("id"), stars[stars["p_member"] > 0.5]
    assert len(members) == len(expected) and IDS[2] in members.index
    np.testing.assert_allclose(members["J"].astype(float), np.sort(expected["J"]), atol=5.1e-4)

    page.select_option("#group", "binary")
    assert page.inner_text("#row-count").endswith(f"of {(stars['class'] == 'binary').sum()}")
    page.select_option("#group", "all")
    page.fill("#search", "<B>")
    assert list_cells(page, "stars") == IDS[:1] and page.locator("b").count() == 0
    page.mouse.click(*get_pixel(page, "motions", 3, 1))
    page.wait_for_selector("#clear:visible")
    assert list_cells(page, "stars") == [IDS[1]]


def test_large_table_is_thinned_only_for_drawing(fit, tmp_path, open_page):
    stars = pd.concat([fit.stars] * 12, ignore_index=True)
    stars[["x", "y"]] = np.random.default_rng(0).normal(0, 1, (len(stars), 2)) ** 3
    (tmp_path / "report.html").write_bytes(render_report(replace(fit, stars=stars), {}))
    page, members = open_page(tmp_path / "report.html"), stars[stars["p_member"] > 0.5]
    count_markers = "getElement('sky').plot.layers[1].data_source.data.x.length"
    assert page.evaluate(count_markers) < len(members) / 3
    drag_pointer(page, "sky", (-15, -15), (15, 15))
    expected = (members[["x", "y"]].abs() < 15).all(axis=1).sum()
    assert len(download_csv(page)) == pytest.approx(expected, abs=6)  # a drag is rounded to pixels
    before = page.evaluate(count_markers)
    page.click("#sky [title^='Box Zoom']")
    drag_pointer(page, "sky", (-3, -3), (3, 3))
    page.wait_for_function(f"() => {count_markers} > 2 * {before}")
    page.click("#sky [title='Reset']")
    page.wait_for_function(f"() => {count_markers} == {before}")


def test_field_is_subsampled_beyond_the_maximum_star_count(fit, monkeypatch):
    monkeypatch.setattr(interactive, "MAX_STAR_COUNT", member_count := int((fit.stars["p_member"] > 0.5).sum()) + 2)
    assert f"This page holds {member_count} stars" in render_report(fit, {}).decode()


def test_numbers_are_whole_on_a_phone_and_on_paper(report_path, open_page):
    page = open_page(report_path)
    text = print_to_text(page)
    for part in (
        "160 +61 -35",
        "ESS R-hat",
        "pmdec",
        get_label("scatter").description,
        "@article",
    ):
        assert part in text
    assert text.count("degrees of freedom") > page.inner_text("#methods").count("degrees of freedom") * 2
    page.set_viewport_size({"width": 390, "height": 844})
    page.evaluate("document.querySelectorAll('details').forEach(details => { details.open = true; })")
    assert find_clipped_text(page) == []
    page.add_style_tag(content="td { white-space: nowrap; min-width: 30rem !important }")
    assert find_clipped_text(page)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="no pdflatex")
def test_copied_latex_compiles_with_its_citations_and_warnings(report_path, open_page, tmp_path):
    page, copied = open_page(report_path), {}
    for name in "latex-methods", "latex-table", "bibtex":
        page.click(f"[data-copy={name}]")
        page.wait_for_selector(f"[data-copy={name}]:text('Copied')")
        copied[name] = page.evaluate("navigator.clipboard.readText()")
    assert not re.search(r"\bmh\b|logage|distance.{1,2}modulus Student|t3", copied["latex-methods"])
    (tmp_path / "papers.bib").write_text(copied["bibtex"])
    body = rf"{copied['latex-methods']} {copied['latex-table']}\bibliographystyle{{plainnat}}\bibliography{{papers}}"
    preamble = r"\documentclass{article}\usepackage[round]{natbib}\hyphenpenalty=10000"
    (tmp_path / "paper.tex").write_text(rf"{preamble}\begin{{document}}{body}\end{{document}}")
    pdflatex = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper"]
    for command in pdflatex, ["bibtex", "paper"], pdflatex, pdflatex:
        process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
        assert process.returncode == 0, process.stdout[-2000:]
    assert "undefined" not in process.stdout
    text = "".join("".join(sheet.extract_text() for sheet in PdfReader(tmp_path / "paper.pdf").pages).split())
    assert "Bressanetal.,2012" in text and text.count("62%") == 2 and text.count("donotrelyonthesevalues") == 2


@pytest.mark.parametrize(
    ("name", "saved", "expected"),
    [
        ("av", "ebv uniform from 0 to 1", ("Reddening E(B-V) (mag)", "uniform from 0 to 1")),
        ("mh", "z fixed at 0.0152", ("Metal fraction Z", "fixed at 0.0152")),
        ("av", "sqrt(av) normal(0.3, 0.14) from 0 to 2", ("Extinction A_V (mag), square root", "normal with mean 0.3")),
        ("mh", "mh Student t3(-0.1, 0.08) from -2 to 0.5", ("Metallicity [M/H] (dex)", "Student's t with 3 degrees")),
        ("av", "another form", ("Extinction A_V (mag)", "another form")),
    ],
)
def test_priors_are_described_without_code_names(name, saved, expected):
    quantity, distribution = describe_prior(name, saved)
    assert quantity == expected[0] and distribution.startswith(expected[1])
