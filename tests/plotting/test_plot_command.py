import json
import shutil
import subprocess
import sys

import pytest

from clusterfit import load_result
from clusterfit.cli.main import main
from clusterfit.plotting.plots import render_figure_files
from clusterfit.report.saving import check_destination


def run_plot_command(*arguments):
    with pytest.raises(SystemExit) as exit_info:
        main(["plot", *map(str, arguments)])
    return exit_info.value.code


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


@pytest.fixture
def saved_directory(small_fit, tmp_path):
    small_fit.save(tmp_path, plots=False)
    return tmp_path


def test_plot_draws_all_available_figures_reproducibly(saved_directory, small_fit):
    assert run_plot_command(saved_directory) == 0
    drawn = {"cmd", "corner", "trace", "autocorrelation", "density", "mass_function", "network"}
    drawn |= {"absolute_cmd", "colour_colour", "binaries"}
    assert (
        {path.stem for path in saved_directory.glob("*.pdf")}
        == {path.stem for path in saved_directory.glob("*.png")}
        == drawn
    )
    assert render_figure_files(small_fit, ["cmd", "corner"]).items() <= read_files(saved_directory).items()
    small_fit.save(saved_directory, plots=False)
    assert not list(saved_directory.glob("*.png"))  # a new fit leaves no stale figure


def test_plot_changes_only_the_selected_figures_and_the_report(saved_directory):
    (saved_directory / "config.toml").write_text("# edited\n")
    run_plot_command(saved_directory, "--figures", "trace")
    before = read_files(saved_directory)
    options = "--journal", "mnras", "--columns", 2, "--bands", "H,Ks", "--parameters", "logage", "--title", ""
    assert run_plot_command(saved_directory, "--figures", "CMD", *options) == 0
    after = read_files(saved_directory)
    changed = {name for name in after if after[name] != before.get(name)}
    assert changed == {"cmd.pdf", "cmd.png", "report.html", "summary.json"}
    assert after["report.html"].count(b"<img") == 2
    assert {"config.toml", "trace.png", "cmd.png"} <= set(json.loads(after["summary.json"])["files"])
    assert load_result(saved_directory).status == json.loads(before["summary.json"])["status"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--figures", "hess"], "no figure 'hess'"),
        (["--figures", "motions"], "no proper motions"),
        (["--figures", "network"], "network.png that clusterfit did not write"),
        (["--figures", "cmd", "--bands", "G,BP,RP"], "does not give BP-RP"),
        (
            ["--figures", "cmd", "--isochrone", "logage=8", "--isochrone-label", "a", "--isochrone-label", "b"],
            "label of its own",
        ),
        (["--figures", "cmd,corner", "--parameters", "mass"], "no draws of 'mass'"),
    ],
)
def test_invalid_arguments_change_no_file(saved_directory, capsys, options, message):
    (saved_directory / "network.png").write_text("mine")
    before = read_files(saved_directory)
    assert run_plot_command(saved_directory, *options) == 2
    assert message in capsys.readouterr().err
    assert read_files(saved_directory) == before


@pytest.mark.parametrize("path", ["status", "grid", "parameters.logage.err", "parameters.av", "catalog.columns"])
def test_error_names_the_missing_summary_key(saved_directory, capsys, path):
    part = summary = json.loads((saved_directory / "summary.json").read_text())
    *parents, key = path.split(".")
    for parent in parents:
        part = part[parent]
    del part[key]
    (saved_directory / "summary.json").write_text(json.dumps(summary))
    assert run_plot_command(saved_directory) == 2
    message = capsys.readouterr().err
    assert "not a complete saved fit" in message and f"`{key}`" in message


def test_posterior_of_another_fit_is_rejected(saved_directory, fixed_fit, capsys):
    fixed_fit.save(saved_directory / "other", plots=False)
    shutil.copy(saved_directory / "other" / "posterior.nc", saved_directory)
    assert run_plot_command(saved_directory) == 2
    assert "from different fits" in capsys.readouterr().err


def test_directory_without_a_fit_is_rejected(tmp_path, capsys):
    assert run_plot_command(tmp_path) == 2
    assert "not a complete saved fit" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["cmd.png", "report.html", "parameters.tex"])
def test_check_destination_rejects_unmanaged_files(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(ValueError, match=name):
        check_destination(tmp_path, plots=True)


def test_redrawing_imports_no_unneeded_library(saved_directory):
    script = (
        "import sys, pathlib; from clusterfit.report.saving import redraw_figures;"
        "redraw_figures(pathlib.Path(sys.argv[1]), 'corner');"
        "print({'arviz', 'numba', 'astropy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, saved_directory], text=True).strip() == "set()"
