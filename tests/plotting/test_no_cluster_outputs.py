"""A fit that found no cluster holds only the priors, so nothing shows its numbers."""

import numpy as np
import pytest
from astropy.table import Table
from matplotlib.text import Text

from clusterfit.plotting.formatting import round_to_error
from clusterfit.report.comparison import Comparison


def test_tables_and_report_omit_estimates(empty_fit, small_fit, tmp_path):
    assert empty_fit.status == "no_cluster"
    assert {(estimate["ess"], estimate["rhat"]) for estimate in empty_fit.parameters.values()} == {(None, None)}
    empty_fit.save(tmp_path)
    files = ("parameters.tex", "parameters_aas.tex", "parameters.md", "report.html")
    for text in repr(empty_fit), *((tmp_path / name).read_text() for name in files):
        assert "No cluster was found" in text
        assert not any(sign in text for sign in ("±", "+/-", r"\pm", "Converged"))
    assert np.isnan(Table.read(tmp_path / "parameters.ecsv")["median"]).all()
    assert (tmp_path / "report.html").read_text().count("<img") == 1

    estimate = empty_fit.parameters["distance_modulus"]
    compared = repr(Comparison({"empty": empty_fit, "small": small_fit}))
    assert "not measured" in compared
    assert " +/- ".join(round_to_error(estimate["median"], estimate["err_total"])) not in compared


@pytest.mark.parametrize("name", ["corner", "trace", "autocorrelation", "density", "mass_function", "network"])
def test_model_figures_are_replaced_by_a_notice(empty_fit, name):
    figure = empty_fit.plot(name)
    assert not figure.axes[0].has_data()
    assert any("No cluster was found" in text.get_text() for text in figure.findobj(Text))


def test_cmd_has_stars_and_no_curves(empty_fit):
    (ax,) = empty_fit.plot_cmd().axes
    assert {line.get_linestyle() for line in ax.lines} == {"None"}
    assert len(ax.lines[0].get_xdata()) > 1000
