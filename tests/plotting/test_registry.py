"""The figure registry, and the imports that it defers."""

import inspect
import subprocess
import sys

import pytest

from clusterfit import Result, load_result
from clusterfit.plotting.availability import REQUIREMENTS
from clusterfit.plotting.fit.cmd import draw_diagrams
from clusterfit.plotting.registry import FIGURES, FigureSpec
from clusterfit.report.comparison import Comparison
from clusterfit.report.saving import redraw_figures


def run_python(script):
    return subprocess.check_output([sys.executable, "-c", script], text=True).strip()


@pytest.mark.parametrize("name", FIGURES)
def test_spec_matches_its_function(name):
    spec = FIGURES[name]
    keywords = list(inspect.signature(spec.load_function()).parameters)[2:]
    if keywords[-1:] == ["view"]:
        keywords[-1:] = list(inspect.signature(draw_diagrams).parameters)[2:]
    assert keywords == list(spec.keywords)
    assert set(spec.requirements) <= REQUIREMENTS.keys()


def test_new_entry_is_drawn_by_name_and_added_to_the_report(small_fit, tmp_path, monkeypatch):
    monkeypatch.setitem(FIGURES, "new", FigureSpec("network:plot_network", "A new caption."))
    small_fit.save(tmp_path, plots=False)
    assert load_result(tmp_path).plot("new").axes
    assert redraw_figures(tmp_path, "new") == ["new"]
    assert "A new caption." in (tmp_path / "report.html").read_text() and (tmp_path / "new.pdf").exists()


@pytest.mark.parametrize(("module", "library"), [("plotting.registry", "numpy"), ("report.result", "astropy")])
def test_import_defers_heavy_libraries(module, library):
    script = f"import sys, clusterfit.{module}; print({{'matplotlib', 'numba', '{library}'}} & set(sys.modules))"
    assert run_python(script) == "set()"


def test_corner_is_imported_without_arviz_and_leaves_both_importable():
    script = "import sys, clusterfit.plotting.fit.corner; print([m for m in sys.modules if m.startswith(PACKAGES)])"
    assert run_python(f"PACKAGES = 'arviz', 'corner'; {script}") == "[]"


@pytest.mark.parametrize("cls", [Result, Comparison])
def test_plot_methods_have_a_signature_and_a_docstring(cls):
    for method in (method for name, method in vars(cls).items() if name.startswith("plot")):
        assert inspect.signature(method).return_annotation == "Figure"
        assert "Parameters" in method.__doc__
