import re
import subprocess
import sys

import pytest
from browsing import remove_scripts
from edits import replace_summary

from clusterfit.report.methods import Methods
from clusterfit.report.page import REPORT_SCRIPT, render_report
from clusterfit.report.web.assets import bundle_scripts

NAME = "</title><b>NGC_2168 & 50%</b><script>document.title='ran'</script>"
ESCAPED = "&lt;/title&gt;&lt;b&gt;NGC_2168 &amp; 50%&lt;/b&gt;&lt;script&gt;"


@pytest.fixture
def fit(example_fit):
    """A copy of the example fit, whose `record` tests may modify."""
    return replace_summary(example_fit)


def build_methods(fit):
    return Methods(replace_summary(fit, **fit.record).info)


def list_citations(fit):
    return set(re.findall(r"@article\{(\w+),", build_methods(fit).bibtex))


def test_report_without_figures_has_tables_and_citations(fit, tmp_path):
    fit.record["catalog"]["dropped"] = {"J: upper limit": 27}
    fit.record["excluded"] = {"masked": 12}
    replace_summary(fit, **fit.record).save(tmp_path, plots=False)
    page = (tmp_path / "report.html").read_text()
    page = re.sub(' data-label="[^"]*"', "", remove_scripts(page))
    for part in "<td>J: upper limit</td><td>27</td>", "<td>masked</td><td>12</td>", "Age (Myr)", "@article":
        assert part in page
    assert "<img" not in page and not list(tmp_path.glob("*.p[nd][gf]"))


@pytest.mark.parametrize(
    ("status", "flags", "message"),
    [
        ("ok", [], "passed all of its checks"),
        ("ok", ["poor_fit"], "read the warnings"),
        ("not_converged", [], "did not converge: do not rely"),
        ("unreliable", [], "does not describe these stars: do not rely"),
    ],
)
def test_report_states_the_status(fit, status, flags, message):
    fit.record.update(status=status, flags=flags)
    assert message in render_report(replace_summary(fit, **fit.record), {}).decode()


def test_report_escapes_user_text(fit):
    record = fit.record
    record["name"] = record["grid"]["name"] = record["catalog"]["source"] = NAME
    record["catalog"]["bands"]["J"]["column"], record["warnings"] = NAME, [NAME]
    page = render_report(replace_summary(fit, **fit.record), {}).decode()
    page = page.replace(bundle_scripts(REPORT_SCRIPT), "")
    assert "<b>" not in page and "<script>document.title" not in page and page.count(ESCAPED) >= 6


def test_methods_cite_only_the_sources_used(fit):
    record, extinction = fit.record, {"Gordon2023"}
    assert list_citations(fit) == {"Bressan2012", "Chen2014", "Tang2014", "Chen2015", "Skrutskie2006", *extinction}
    record["bands"], record["settings"]["grid"] = ["V", "B-V"], "mist"
    assert list_citations(fit) == {"Dotter2016", "Choi2016", "Dotter2026", *extinction}
    record["structure"] = {"parallax": 1.2, "parallax_error": 0.01}
    record["procedure"] |= {"gaia_release": "DR3", "parallax": 1.2}
    record["settings"] |= {"grid": "/grids/mine.dat", "sampler": "nested"}
    assert list_citations(fit) == {"Gaia2016", "Gaia2023", "Lange2023", *extinction}
    assert "1.200 ± 0.010 mas" in build_methods(fit).paragraph and "cite them" in build_methods(fit).paragraph


def test_methods_reflect_fixed_parameters_and_convergence(fit):
    assert "unresolved binaries" in build_methods(fit).paragraph
    fit.record["parameters"]["binary_fraction"] |= {"median": 0.0, "fixed": True}
    fit.record["converged"] = False
    paragraph = build_methods(fit).paragraph
    assert "binaries" not in paragraph and "did not converge" in paragraph and "1.01" not in paragraph


def test_saving_a_fit_loads_neither_astropy_nor_bokeh(fit, tmp_path):
    fit.save(tmp_path, plots=False)
    script = (
        "import sys, clusterfit; clusterfit.load_result(sys.argv[1]).save(sys.argv[1], plots=False);"
        "print({'astropy', 'bokeh', 'matplotlib', 'tornado'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True).strip() == "set()"
