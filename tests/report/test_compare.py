import json
from dataclasses import replace

import numpy as np
import pytest
from edits import replace_summary, with_estimates

import clusterfit
from clusterfit import InputError
from clusterfit.bundled import example_catalog
from clusterfit.cli.main import main
from clusterfit.report.comparison import Comparison

FINGERPRINTS = {"stars": "a", "selection": "b", "field density": "c"}


def with_evidence(fit, log_z, error, status="ok", **fingerprints):
    evidence = {"log_z": log_z, "log_z_err": error, "fingerprints": FINGERPRINTS | fingerprints}
    return replace_summary(fit, evidence=evidence, status=status)


def run_compare_command(*arguments):
    with pytest.raises(SystemExit) as exit_info:
        main(["compare", *map(str, arguments)])
    return exit_info.value.code


def test_log_bayes_factor_is_the_difference_of_log_evidences(example_fit):
    fits = {"a": with_evidence(example_fit, -100, 0.03), "b": with_evidence(example_fit, -96.5, 0.04)}
    assert Comparison(fits).log_bayes_factors == {"b": pytest.approx((3.5, 0.05))}
    assert "3.500 +/- 0.050" in repr(Comparison(fits))


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"stars": "x"}, "differ in their stars,"),
        ({"selection": "x", "field density": "x"}, "differ in their selection and field density,"),
        ({"status": "not_converged"}, "b did not converge"),
        (None, "no evidence for b. Fit again with this release"),
    ],
)
def test_no_bayes_factors_unless_the_evidences_are_comparable(example_fit, changes, reason):
    other = (
        with_evidence(example_fit, -96.5, 0.04, **changes) if changes else replace_summary(example_fit, evidence=None)
    )
    comparison = Comparison({"a": with_evidence(example_fit, -100, 0.03), "b": other})
    assert comparison.log_bayes_factors == {}
    assert reason in " ".join(repr(comparison).split()) and "96.5" not in repr(comparison)


def test_bayes_factor_disfavours_a_wrong_binary_fraction(example_fit):
    wrong = clusterfit.fit(example_catalog(), bands="J,Ks", threads=1, priors={"binary_fraction": "fixed:0.02"})
    ((factor, error),) = clusterfit.compare(example_fit, wrong).log_bayes_factors.values()
    assert factor < -3 * error < 0


def test_cmd_draws_each_fits_isochrone(example_fit):
    fainter = replace(
        example_fit, plot_data=example_fit.plot_data | {"isochrone": example_fit.plot_data["isochrone"] + 1}
    )
    first, second = Comparison({"a": example_fit, "b": fainter}).plot_cmd().axes[0].lines[-2:]
    np.testing.assert_allclose(np.nanmedian(second.get_xydata() - first.get_xydata(), axis=0), [0, 1], atol=1e-5)


def test_different_clusters_default_to_absolute_magnitudes(example_fit, simulate_catalog):
    stars = simulate_catalog(bands=["J", "Ks"], survey="2mass", stars=60, distance_pc=300.0)[["J", "Ks"]]
    other = clusterfit.fit(stars, kind="members", threads=1, min_ess=50, max_steps=100)
    comparison = Comparison({"a": example_fit, "b": other})
    ax = comparison.plot_cmd().axes[0]
    assert ax.get_ylabel() == "$M_{J}$ (mag)" and comparison.disagreements == []
    for dots, fit in zip(ax.lines[:2], (example_fit, other), strict=True):
        apparent = fit.stars.query("p_member > 0.5").dropna(subset=["J", "Ks"])["J"]
        shift = fit.get_model_median("distance_modulus") + fit.get_model_median("av") * fit.plot_data["reddening"][0]
        assert np.median(apparent - dots.get_ydata()) == pytest.approx(shift, abs=0.03)
    assert comparison.plot_cmd(absolute=False).axes[0].get_ylabel() == "$J$ (mag)"


def test_disagreements_are_reported_only_for_the_same_cluster(example_fit):
    def with_age(median, **structure):
        estimate = {"median": median, "lower_total": median - 0.03, "upper_total": median + 0.04}
        fit = replace_summary(with_estimates(example_fit, logage=estimate), structure=structure)
        return replace(fit, stars=fit.stars.assign(x=np.linspace(-20, 20, len(fit.stars)), y=0.0))

    assert "disagree" not in repr(Comparison({"a": with_age(8.2), "b": with_age(8.29)}))
    message = "a and b are of one cluster, but disagree in log age (4.0 sigma)."
    assert message in " ".join(repr(Comparison({"a": with_age(8.2), "b": with_age(8.4)})).split())
    for dec, expected in (20.1, [message]), (20.3, []):  # the members' radius is 10 arcmin
        fits = {"a": with_age(8.2, ra=359.99, dec=20.0), "b": with_age(8.4, ra=0.01, dec=dec)}
        assert Comparison(fits).disagreements == expected


def test_single_fit_raises_input_error(example_fit):
    with pytest.raises(InputError, match="two"):
        Comparison({"a": example_fit})


def test_compare_command_saves_files_and_never_replaces_a_fit(example_fit, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with_evidence(example_fit, -100, 0.03).save("parsec/fit", plots=False)
    with_evidence(example_fit, -102, 0.04).save("mist/fit", plots=False)
    assert run_compare_command("parsec/fit", "mist/fit") == 0
    assert "-2.000 +/- 0.050" in capsys.readouterr().out
    summary = json.loads((tmp_path / "comparison" / "summary.json").read_text())
    assert summary["log_bayes_factors"] == {"mist/fit": pytest.approx([-2, 0.05])}
    assert {"corner.pdf", "cmd.png", "comparison.tex", "comparison.md"} <= set(summary["files"])
    assert r"\begin{table*}" in (tmp_path / "comparison" / "comparison.tex").read_text()
    assert run_compare_command("parsec/fit", "mist/fit", "--no-plots") == 0
    assert not (tmp_path / "comparison" / "corner.pdf").exists()

    assert run_compare_command("parsec/fit", "mist/fit", "--out", "mist/fit") == 2
    assert "would replace" in capsys.readouterr().err
    assert (tmp_path / "mist" / "fit" / "posterior.nc").exists()
    assert run_compare_command("parsec/fit", "comparison") == 2


def test_compare_accepts_results_directories_and_labels(example_fit, tmp_path):
    other = with_evidence(example_fit, -102, 0.04)
    other.save(tmp_path / "mist", plots=False)
    first, name = with_evidence(example_fit, -100, 0.03), example_fit.name
    assert list(clusterfit.compare(first, tmp_path / "mist").fits) == [name, "mist"]
    assert list(clusterfit.compare([first, other]).fits) == [f"{name} (1)", f"{name} (2)"]
    for labelled in (
        clusterfit.compare({"A": first, "B": str(tmp_path / "mist")}),
        clusterfit.compare(first, other, labels="A,B", out=tmp_path / "out", plots=False),
    ):
        assert labelled.log_bayes_factors == {"B": pytest.approx((-2, 0.05))}
    assert "| Fit | A | B |" in (tmp_path / "out" / "comparison.md").read_text()
    for labels in ["A"], ["A", "A"]:
        with pytest.raises(InputError, match="a distinct label for each of the 2 fits"):
            clusterfit.compare(first, other, labels=labels)
