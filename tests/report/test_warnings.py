"""Every output includes the errors, limits, warnings and the fraction of Z from the prior."""

import io
import json

import numpy as np
import pytest
from astropy.table import Table
from edits import make_unreliable, replace_summary
from matplotlib.figure import Figure
from matplotlib.text import Text

import clusterfit
from clusterfit import fitting
from clusterfit.cli.main import main
from clusterfit.model.labels import get_label
from clusterfit.plotting.fit.diagram.interpolation import POINTS_PER_SEGMENT
from clusterfit.plotting.fit.network import build_network_nodes
from clusterfit.plotting.formatting import format_estimate, format_interval
from clusterfit.report.methods import Methods
from clusterfit.report.saving import render_result_files
from clusterfit.surveys.page import render_page_files
from clusterfit.surveys.table import build_dataframe, build_row


@pytest.fixture(scope="module")
def fit(example_fit):
    return make_unreliable(example_fit)


@pytest.fixture(scope="module")
def files(fit):
    return render_result_files(fit, plots=False)


def get_figure_text(figure):
    return "\n".join(text.get_text() for text in figure.findobj(Text))


@pytest.mark.parametrize(
    ("numbers", "text"),
    [
        ((8.204, 8.113, 8.352), "8.204 +0.148 -0.091"),
        ((6488, 5830, 7150), "6490 ± 660"),
        ((0.001, 0.001, 0.301), "0.001 +0.300 -0.000"),
    ],
)
def test_format_interval_keeps_asymmetric_errors(numbers, text):
    assert format_interval(*numbers).text == text


def test_format_1_keeps_symmetric_errors(fit):
    estimate = fit.info.parameters["age_myr"]
    assert format_estimate(replace_summary(fit, error_floors={}).info, "age_myr").text.endswith(
        f"± {estimate.err_total:.0f}"
    )


@pytest.mark.parametrize(
    ("name", "age", "limit"),
    [
        ("parameters.tex", "$160^{+61}_{-35}$", r"${<}\,0.041\ (95\%)$"),
        ("parameters_aas.tex", "$160^{+61}_{-35}$", r"${<}\,0.041\ (95\%)$"),
        ("parameters.md", "160 +61 -35", r"\< 0.041 (95%)"),
        ("report.html", "160 +61 -35", "&lt; 0.041 (95%)"),
    ],
)
def test_tables_include_errors_limits_and_warnings(files, name, age, limit):
    text = files[name].decode()
    for part in age, limit, "does not describe these stars", "look swapped", "The fit is poor":
        assert part in text
    assert "62% of Z came from its prior" in text.replace("\\", "")
    assert ("routine remark" in text) == (name == "report.html")


def test_ecsv_includes_status_warnings_and_limits(files):
    table = Table.read(io.BytesIO(files["parameters.ecsv"]), format="ascii.ecsv")
    assert (table.meta["status"], table.meta["z_prior_share"]) == ("unreliable", 0.624)
    assert table.meta["warnings"] == ["J and Ks look swapped.", "The fit is poor."]
    (row,) = table[table["parameter"] == "ebv"]
    assert (row["limit"], row["limit_value"]) == ("upper", 0.0412)


def test_the_command_saves_an_unreliable_fit_and_exits_3(fit, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(fitting, "fit", lambda *_, **__: fit)
    with pytest.raises(SystemExit, match="3"):
        main(["fit", "--example", "--no-plots", "--out", str(tmp_path)])
    printed = capsys.readouterr()
    for part in "160 +61 -35", "< 0.041 (95%)", "62% of Z", "do not rely", "poor fit, no turn-off":
        assert part in printed.out
    assert printed.err.splitlines()[:3] == [
        *("Warning: J and Ks look swapped.", "Warning: The fit is poor.", "Note: A routine remark.")
    ]
    assert clusterfit.load_result(tmp_path).record == fit.record


def test_methods_include_corrections_cuts_systematics_and_status(fit):
    paragraph = Methods(fit.info).paragraph
    for part in (
        "corrections to the isochrones' colours were fitted jointly with the cluster parameters; "
        "the largest is 0.26 mag",
        "Learned on 9 clusters. Similar bands were averaged: J and H.",
        "bluer than J-Ks = 0.2 (inferred, with probability 0.97); no stars fainter than J = 15.",
        "systematic errors in the stellar models of 0.06 dex in age and 0.08 dex in [M/H]",
        *("62% of Z", "R_V fitted", "do not rely", "for extinction A_V (mag), uniform from 0 to 20"),
        "[M/H] (dex), Student's t with 3 degrees of freedom, location 0 and scale 0.12, from -2.192 to 0.5;",
    ):
        assert part in paragraph
    assert "quadrature" not in paragraph


@pytest.mark.parametrize("name", ["cmd", "corner", "trace", "density", "mass_function", "network"])
def test_figures_show_status_and_flags(fit, name):
    text = get_figure_text(fit.plot(name, title="Mine"))
    assert "Mine (unreliable)" in text and "Warning: poor fit, no turn-off" in text


def test_untitled_figure_shows_only_the_status(fit):
    for figure in fit.plot_cmd(title=""), fit.plot_cmd(ax=Figure().subplots()):
        assert "(unreliable)" in get_figure_text(figure) and "poor fit" not in get_figure_text(figure)


def test_cmd_labels_corrected_and_uncorrected_isochrones(fit):
    figure = fit.plot_cmd(layers="default,uncorrected")
    assert "Corrected isochrone" in get_figure_text(figure) and "Uncorrected isochrone" in get_figure_text(figure)
    for name, style, step in ("isochrone", "-", POINTS_PER_SEGMENT), ("grid_isochrone", ":", 1):
        j, ks = fit.plot_data[name].T
        (line,) = (line for line in figure.axes[0].lines if line.get_linestyle() == style)
        np.testing.assert_allclose(line.get_xydata()[::step], np.c_[j - ks, j], atol=1e-5)


def test_unknown_parameters_have_a_label_and_a_network_node(fit):
    assert get_label("correction_cool_J").description == "Correction to J for cool stars"
    assert get_label("correction_zero_a_b$").tex == r"$\Delta_\mathrm{zero} \mathrm{a\ b}$"
    assert get_label("new_$term").tex == "new term"
    nodes = build_network_nodes(fit.info)
    assert r"$c_\mathrm{7}$" in nodes["Incompleteness"].text and "$R_V$" in nodes["Distance, dust"].text
    assert "colours\nand " in nodes["systematics"].text and "field" not in getattr(
        nodes.get("Mixture weights"), "text", ""
    )


def test_comparison_shows_status_and_flags(fit, example_fit):
    comparison = clusterfit.compare({"a": replace_summary(example_fit, flags=[], z_prior_share=None), "b": fit})
    lines = [" ".join(line.split()) for line in repr(comparison).splitlines()]
    for line in "Status ok unreliable", "Warnings poor fit, no turn-off", "Fraction of Z from the prior 62%":
        assert line in lines
    assert all("b (unreliable)" in get_figure_text(draw()) for draw in (comparison.plot_cmd, comparison.plot_corner))


def test_survey_row_and_page_show_warnings_and_limits(fit):
    limit = {"err_total": 0.2, "limit": {"side": "lower", "value": 9.104}}
    record = fit.record | {"parameters": fit.parameters | {"logage": fit.parameters["logage"] | limit}}
    row = build_row(record, "directory")
    assert (row["status"], row["message"]) == ("unreliable", "J and Ks look swapped.")
    assert row["warnings"] == "J and Ks look swapped. The fit is poor."
    assert (row["z_prior_share"], row["age_myr_upper_total"]) == (0.624, 221.4)
    assert {"logage>9.10", "ebv<0.041"} <= set(row["limits"].split())
    page = render_page_files("", build_dataframe([row]), {fit.name: "x"}, None, [], [], False)["index.html"].decode()
    columns = json.loads(page.split('application/json">')[1].split("</script>")[0])["columns"]
    cells = {column["label"]: column["cells"][0] for column in columns}
    assert (cells["E(B-V)"], cells["Z from the prior"][1]) == ([0.041, "< 0.041"], "62%")
