import copy
import io
import shutil
import subprocess

import pytest
from astropy import units
from astropy.table import Table

from clusterfit.plotting.formatting import format_estimate
from clusterfit.report.markup import (
    TextTable,
    escape_latex,
    format_deluxetable,
    format_latex_table,
    format_markdown_table,
)
from clusterfit.report.methods import Methods
from clusterfit.report.saving import render_result_files
from clusterfit.report.tables import build_paper_table, format_terminal_summary
from clusterfit.result.summary import Summary

SPECIAL_CHARACTERS = 'NGC_2168 & 50% #1 $x$ \\input{/no/file} ~^^5c <b>|"[α Pér--星]\n\n*'


@pytest.fixture
def summary(example_fit):
    return copy.deepcopy(example_fit.record)


def find_line(text, start):
    (line,) = (line for line in text.splitlines() if line.startswith(start))
    return " ".join(line.split())


def test_terminal_summary_gives_the_total_error_first(summary):
    ends = {"lower_total": 5826.2, "upper_total": 7150.2}
    summary["parameters"]["age_myr"] |= {"median": 6488.2, "err_total": 662.0, "err": 81.3, **ends}
    summary["parameters"]["z"] |= {"median": 0.0152, "fixed": True}
    text = format_terminal_summary(Summary.from_dict(summary | {"evidence": None}))
    assert find_line(text, "Age") == "Age (Myr) 6490 +/- 660 81"
    assert find_line(text, "Metal fraction") == "Metal fraction Z 0.0152 (fixed)"
    for expected in "Distance d (pc)", "E(B-V) (mag)", "Cluster mass", "slope", "750 rows", "Converged":
        assert expected in text
    assert text.isascii() and "ln Z" not in text


def test_terminal_summary_reports_evidence_and_non_convergence(summary):
    summary["settings"]["sampler"] = "nested"
    summary |= {
        "evidence": {"log_z": -1234.5678, "log_z_err": 0.022, "fingerprints": {}},
        "converged": False,
        "name": "a\x1b[2J\nb",
    }
    text = format_terminal_summary(Summary.from_dict(summary))
    assert "ln Z = -1234.568 +/- 0.022" in text and "NOT CONVERGED" in text
    assert "R-hat" not in text and text.startswith("a [2J b:")


def test_every_table_warns_of_a_fit_that_did_not_converge(summary):
    table = build_paper_table(Summary.from_dict(summary | {"status": "not_converged"}))
    assert all(
        "did not converge" in format_table(table)
        for format_table in (format_latex_table, format_deluxetable, format_markdown_table)
    )


def test_the_ecsv_keeps_full_precision_and_units(example_fit):
    files = render_result_files(example_fit, plots=False)
    table = Table.read(io.BytesIO(files["parameters.ecsv"]), format="ascii.ecsv")
    rows = {row["parameter"]: row for row in table}
    assert rows.keys() == example_fit.parameters.keys()
    for name, estimate in example_fit.parameters.items():
        assert (rows[name]["median"], rows[name]["err_total"]) == (estimate["median"], estimate["err_total"])
        assert all(rows[name][end] == estimate[end] for end in ("lower_total", "upper_total"))
    assert rows["distance_pc"]["rounded"] == format_estimate(example_fit.info, "distance_pc").text.replace("±", "+/-")
    assert {units.Unit(unit) for unit in table["unit"].filled("")} >= {units.pc, units.Myr, units.solMass}
    assert "<table" in example_fit.summary._repr_html_()


def test_latex_escapes_special_characters():
    assert escape_latex("NGC_2168 & 50% #1") == r"NGC\_2168 \& 50\% \#1"
    assert escape_latex("\\x{α} é--星") == r"\textbackslash{}x\{$\alpha$\} \'{e}-{}-{[}U+661F{]}"


def test_markdown_escapes_special_characters():
    table = format_markdown_table(TextTable("<b>", ["a|b", "[x](y)"], [["*c*\nd", "$e$ &amp;"]]))
    assert table.splitlines()[:5] == [
        *(r"**\<b\>**", "", r"| a\|b | \[x\](y) |", "| --- | --- |", r"| \*c\* d | \$e\$ \&amp; |")
    ]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="no pdflatex")
@pytest.mark.parametrize(
    ("document_class", "format_table"), [("article", format_latex_table), ("aastex631", format_deluxetable)]
)
def test_latex_compiles(summary, tmp_path, document_class, format_table):
    if subprocess.run(["kpsewhich", f"{document_class}.cls"], capture_output=True).returncode:
        pytest.skip(f"no {document_class}.cls")
    summary["name"] = summary["grid"]["name"] = SPECIAL_CHARACTERS
    summary |= {"warnings": [SPECIAL_CHARACTERS], "z_prior_share": 0.5, "error_floors": None}
    summary["parameters"]["av"]["limit"] = {"side": "upper", "value": 0.1}
    (tmp_path / "table.tex").write_text(format_table(build_paper_table(Summary.from_dict(summary))))
    (tmp_path / "papers.bib").write_text(Methods(Summary.from_dict(summary)).bibtex)
    body = r"Text. \input{table}"
    if document_class == "article":
        body += r"\nocite{*}\bibliographystyle{plain}\bibliography{papers}"
    (tmp_path / "paper.tex").write_text(rf"\documentclass{{{document_class}}}\begin{{document}}{body}\end{{document}}")
    pdflatex = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper"]
    for command in [pdflatex, ["bibtex", "paper"], pdflatex] if document_class == "article" else [pdflatex]:
        process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
        assert process.returncode == 0, process.stdout[-2000:]
    assert (tmp_path / "paper.pdf").exists()
