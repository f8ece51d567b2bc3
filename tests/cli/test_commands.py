"""The command line's output, saved files and exit statuses."""

import json
import subprocess
import sys

import numpy as np
import pytest
from astropy.table import Table

import clusterfit
from clusterfit.bundled import example_catalog
from clusterfit.cli.main import main
from clusterfit.settings import read_settings

CLUSTER = "--logage 8.5 --mh 0 --distance 700 --ebv 0.1 --bands J,Ks"
FAST_OPTIONS = "--min-ess 50 --no-plots"


@pytest.fixture
def run_cli(capsys, tmp_path, monkeypatch):
    """Return a function that runs a command line, and returns its exit status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "stars.csv").write_bytes(example_catalog().read_bytes())

    def run_line(line):
        with pytest.raises(SystemExit) as exit_info:
            main(line.split())
        return exit_info.value.code, *capsys.readouterr()

    return run_line


def test_fit_recovers_simulated_cluster_and_saves_all_files(run_cli, tmp_path):
    assert run_cli(f"simulate {CLUSTER} --stars 300 --survey 2mass --field-stars 20 --out sim.ecsv")[0] == 0
    assert "Simulated" in Table.read("sim.ecsv").meta["comments"][0]
    status, stdout, _ = run_cli("fit sim.ecsv --prior binary_fraction=fixed:0 --seed 2")
    assert status == 0
    assert "E(B-V)" in stdout
    figures = [f"{name}.{suffix}" for name in ("corner", "cmd", "trace") for suffix in ("pdf", "png")]
    for name in "parameters.ecsv", "parameters.tex", "stars.ecsv", "posterior.nc", "report.html", *figures:
        assert (tmp_path / "sim_fit" / name).stat().st_size > 100
    summary = json.loads((tmp_path / "sim_fit" / "summary.json").read_text())
    assert (summary["format"], summary["converged"], summary["bands"]) == (3, True, ["J", "Ks"])
    assert summary["parameters"]["distance_pc"]["median"] == pytest.approx(700, rel=0.1)
    assert summary["parameters"]["binary_fraction"]["median"] == 0


def test_unconverged_fit_is_saved_and_exits_3(run_cli, tmp_path):
    status, _, stderr = run_cli("fit --example --max-steps 20 --no-plots --out o")
    assert status == 3
    assert "did not converge" in stderr
    assert not json.loads((tmp_path / "o" / "summary.json").read_text())["converged"]
    assert not list(tmp_path.glob("o/*.png"))


def test_default_output_directory_never_replaces_earlier_fit(run_cli, tmp_path):
    for seed in 1, 2:
        run_cli(f"fit stars.csv --max-steps 20 --no-plots --seed {seed}")
    assert "seed = 1" in (tmp_path / "stars_fit" / "config.toml").read_text()
    assert "seed = 2" in (tmp_path / "stars_fit_2" / "config.toml").read_text()


def test_no_cluster_exits_3(run_cli):
    run_cli(f"simulate {CLUSTER} --stars 0 --field-stars 2000 --survey 2mass --radius 20 --out field.csv")
    status, _, stderr = run_cli("fit field.csv --no-plots")
    assert status == 3
    assert "No cluster was found" in stderr


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("fit missing.csv", "missing.csv"),
        ("fit empty.csv", "empty.csv"),
        ("fit few.csv", "at least 10"),
        ("fit stars.csv --bands G,BP", "no G measurements"),
        ("fit stars.csv --bands J", "at least one more band"),
        ("fit stars.csv --bands J,X", "'X' is not a band"),
        ("fit stars.csv --column J=nothing", "nothing"),
        ("fit stars.csv --prior logage=uniform:11,12", "outside the grid"),
        ("fit stars.csv --prior logage", "NAME=VALUE"),
        ("fit stars.csv --grid nowhere", "no grid"),
        ("fit stars.csv --mask 1,2", "RA,DEC,ARCMIN"),
        ("fit stars.csv --members --field", "not both"),
        ("fit stars.csv --sampler gibbs", "mh or nested"),
        ("fit stars.csv --config few.csv", "Cannot use the settings"),
        ("fit stars.csv --out few.csv", "not a writable directory"),
        ("fit stars.csv --limit J=14,12", "LOW below HIGH"),
        ("fit stars.csv --limit G=12,14", "does not give G"),
        ("fit stars.csv --filter mine=nowhere.dat", "nowhere.dat could not be read"),
        ("isochrone --logage 8 --mh 0 --bands J --rv 9", "--rv must be"),
        (f"simulate {CLUSTER} --stars 10 --rv 1 --out new.csv", "--rv must be"),
        ("fit", "Give a catalog"),
        ("isochrone --logage 11 --mh 0 --bands J", "outside the grid"),
        ("isochrone --logage 8 --mh 0 --bands J --distance 0", "--distance"),
        (f"simulate {CLUSTER} --stars 10 --out few.csv", "--overwrite"),
    ],
)
def test_invalid_input_prints_one_message_and_exits_2(run_cli, tmp_path, line, expected):
    (tmp_path / "empty.csv").write_text("J,Ks\n")
    (tmp_path / "few.csv").write_text("J,Ks\n10,9.8\n11,10.7\n12,11.5\n")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    status, stdout, stderr = run_cli(line)
    assert (status, stdout, stderr.count("\n")) == (2, "", 1)
    assert expected in stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_inspect_reports_bands_and_dropped_values(run_cli, tmp_path):
    (tmp_path / "t.csv").write_text("j_m,k_m,ph_qual\n10,9.5,AAA\n12,11,AAA\n17,15,UAA\n")
    description = json.loads(run_cli("inspect t.csv --json")[1])
    assert (description["n_rows"], description["bands"]["J"]) == (3, {"column": "j_m", "n": 2, "median": 11})
    assert description["dropped"] == {"J: upper limit": 1}
    assert "J: upper limit: 1" in run_cli("inspect t.csv")[1]


def test_inspect_applies_magnitude_system(run_cli, tmp_path):
    (tmp_path / "t.csv").write_text("F200W\n18.5\n")
    description = json.loads(run_cli("inspect t.csv --json --magnitude-system AB")[1])
    assert description["bands"]["F200W_nircam"]["median"] == pytest.approx(18.5 - 1.7)


def test_isochrone_applies_distance_and_extinction(run_cli):
    near, far = (
        Table.read(run_cli(f"isochrone --logage 9.66 --mh 0 --bands V,Ks {options}")[1], format="ascii.ecsv")
        for options in ("", "--distance 1000 --ebv 1")
    )
    assert near.colnames == ["initial_mass", "log_teff", "log_l", "V", "Ks"]
    sun = abs(near["initial_mass"] - 1).argmin()
    assert near["V"][sun] == pytest.approx(4.8, abs=0.2)
    assert far["V"][sun] - near["V"][sun] == pytest.approx(10 + 3.1, abs=0.05)
    # Gordon et al. 2023 (ApJ 950, 86) give A / A_V = 0.38526 micron^-1.68467 in the near infrared.
    in_ks = 0.38526 * 2.159**-1.68467
    assert far["Ks"][sun] - near["Ks"][sun] == pytest.approx(10 + 3.1 * in_ks, abs=0.01)


def test_commands_match_python_api(run_cli):
    cluster = {"logage": 8.5, "mh": 0, "distance_pc": 700, "ebv": 0.1, "bands": "J,Ks", "rv": 4.5}
    printed = Table.read(run_cli(f"isochrone {CLUSTER} --rv 4.5")[1], format="ascii.ecsv")
    np.testing.assert_allclose(printed["Ks"], clusterfit.isochrone(**cluster)["Ks"], atol=1e-5)
    assert (printed.meta["r_v"], printed["Ks"].unit) == (4.5, "mag")
    run_cli(f"simulate {CLUSTER} --rv 4.5 --stars 50 --seed 3 --out sim.ecsv")
    saved, simulated = Table.read("sim.ecsv"), clusterfit.simulate(**cluster, stars=50, seed=3)
    np.testing.assert_allclose(saved["J"], simulated["J"], atol=1e-6)
    assert saved.meta == simulated.meta and simulated.meta["rv"] == 4.5


def test_limit_cuts_sample_and_is_recorded(run_cli):
    assert run_cli(f"fit stars.csv --bands J,Ks --limit j-k=0.1,0.7 --complete {FAST_OPTIONS} --out o")[0] == 0
    result, stars = clusterfit.load_result("o"), Table.read("stars.csv", comment="#").to_pandas()
    assert result.info.n_stars == (stars["J"] - stars["Ks"]).between(0.1, 0.7).sum() < len(stars)
    assert [cut.kind for cut in result.info.cuts] == ["stated", "stated"]
    settings = read_settings("o/config.toml")
    assert (settings.limits, settings.complete) == ({"J-Ks": [0.1, 0.7]}, True)


def test_user_filter_is_fitted_and_config_reproduces_fit(
    run_cli, write_curve_file, unregister_added_bands, monkeypatch
):
    write_curve_file("Ks")
    cluster = CLUSTER.replace("Ks", "Kcli")
    assert run_cli(f"simulate {cluster} --filter Kcli=curve.dat --stars 100 --survey 2mass --out sim.csv")[0] == 0
    unregister_added_bands()
    assert "Kcli" in json.loads(run_cli("inspect sim.csv --json --filter Kcli=curve.dat")[1])["bands"]
    unregister_added_bands()
    assert run_cli(f"fit sim.csv --bands J,Kcli --filter Kcli=curve.dat {FAST_OPTIONS} --out o")[0] == 0
    first = clusterfit.load_result("o")
    assert first.parameters["distance_pc"]["median"] == pytest.approx(700, rel=0.15)
    unregister_added_bands()
    monkeypatch.chdir("o")
    again = clusterfit.fit(config="config.toml")
    assert (again.info.bands, again.parameters) == (["J", "Kcli"], first.parameters)


@pytest.mark.parametrize("arguments", [["-c", "import clusterfit"], ["-m", "clusterfit", "fit", "--help"]])
def test_help_and_import_load_no_heavy_library(arguments):
    process = subprocess.run(
        [sys.executable, "-X", "importtime", *arguments], capture_output=True, text=True, check=True
    )
    loaded = {line.split("|")[-1].strip() for line in process.stderr.splitlines()}
    assert "clusterfit" in loaded
    assert not loaded & {"numpy", "scipy", "pandas", "astropy", "numba", "matplotlib"}
