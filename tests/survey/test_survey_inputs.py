"""Finding a survey's targets in tables, directories and manifests."""

import gzip
import pickle

import pandas as pd
import pytest
from astropy.table import Table
from survey_helpers import build_table, index_by_name, run_survey, simulate_stars

from clusterfit import InputError
from clusterfit.settings import Settings
from clusterfit.surveys.inputs import find_targets
from clusterfit.surveys.task_builder import TaskBuilder


def read_target_settings(source, manifest=None, **options):
    targets, _ = find_targets(source, Settings().with_options(**options), None, manifest, [])
    return {target.name: target.settings for target in targets}


def test_directory_input_matches_table_input(baseline, tmp_path, warm_pool, capsys):
    (directory := tmp_path / "catalogs").mkdir()
    (directory / "Sim 0.csv.gz").write_bytes(gzip.compress(simulate_stars(0).to_csv(index=False).encode()))
    Table.from_pandas(simulate_stars(1)).write(directory / "Sim 1.FITS", format="fits")
    for name in "broken 1.5.csv", "README.txt", ".DS_Store":
        (directory / name).write_text("not a table")
    table = run_survey(directory, tmp_path / "out")
    assert index_by_name(table, "status") == {"Sim 0": "ok", "Sim 1": "ok", "broken 1.5": "failed"}
    assert list(table["logage"][:2]) == list(baseline.table["logage"][:2])
    assert "broken 1.5.csv" in table["message"][2] and "README.txt" in capsys.readouterr().err


def test_manifest_sets_catalog_priors_and_options(baseline, tmp_path, warm_pool):
    simulate_stars(0).to_csv(tmp_path / "a.csv", index=False)
    simulate_stars(1).rename(columns={"J": "first"}).to_csv(tmp_path / "b.csv", index=False)
    (tmp_path / "list.csv").write_text(
        "cluster,catalog,prior_ebv,faint_limit,column_J,notes\n"
        "Sim 0,a.csv,,,,as it is\n"
        "other,b.csv,fixed:0.25,14,first,\n"
        "lost,c.csv,,,,\n"
    )
    same, lost, other = run_survey(tmp_path / "list.csv", tmp_path / "out")
    assert same["logage"] == baseline.table["logage"][0]
    assert other["ebv"] == pytest.approx(0.25) and 10 <= other["n_stars"] <= (simulate_stars(1).J <= 14).sum() < 40
    assert lost["status"] == "failed" and "c.csv does not exist" in lost["message"]


ROWS = [
    ["cluster", "catalog", "prior_logage", "faint_limit", "kind", "astrometry", "bands", "masks"],
    ["NGC 1", "a.csv", "normal:8.2,0.1", "", "Members", "FALSE", "J,Ks", "10,20,3;11,20,3"],
    ["B", "b.csv", "", "15.5", "", "", "", ""],
]


@pytest.mark.parametrize("separator", [",", ";", "\t"])
@pytest.mark.parametrize("variant", ["plain", "BOM and title", "capitals and empty rows"])
@pytest.mark.parametrize("column_count", [2, 3, 8])
def test_manifest_parses_with_any_separator_and_header_style(tmp_path, separator, variant, column_count):
    frame = pd.DataFrame(ROWS[1:], columns=ROWS[0]).iloc[:, :column_count]
    expected = read_target_settings(frame.assign(catalog=[str(tmp_path / name) for name in frame["catalog"]]))
    if variant == "capitals and empty rows":
        frame = frame.rename(columns=str.upper).reindex([0, 9, 1, 8])
    text = frame.to_csv(sep=separator, index=False)
    text = text.replace("15.5", "15,5") if separator == ";" else text
    (tmp_path / "m.csv").write_text("\ufeffMy clusters\n\n" * (variant == "BOM and title") + text, "utf-8")
    settings = read_target_settings(tmp_path / "m.csv")
    assert settings == expected and settings["B"].catalog == str(tmp_path / "b.csv")
    if column_count == 8:
        first = settings["NGC 1"]
        assert (first.priors, first.kind, first.astrometry) == ({"logage": "normal:8.2,0.1"}, "members", False)
        assert (first.bands, len(first.masks), settings["B"].faint_limit) == (["J", "Ks"], 2, 15.5)


def test_manifest_allows_short_rows_but_rejects_unquoted_separator(tmp_path):
    manifest = tmp_path / "m.txt"
    manifest.write_text("cluster  kind  prior_av\na  members  normal:1,0.1\n# c  field\nb  field\n")
    settings = read_target_settings(build_table("abc"), manifest)
    assert [settings[name].kind for name in "abc"] == ["members", "field", "auto"]
    assert settings["a"].priors == {"av": "normal:1,0.1"}
    manifest.write_text("cluster,prior_av\na,normal:1,0.1\n")
    with pytest.raises(InputError, match=r"line 2 .* quote any cell"):
        read_target_settings(build_table("ab"), manifest)


@pytest.mark.parametrize("suffix", ["ecsv", "fits", "parquet", "vot"])
def test_manifest_parses_in_structured_formats(tmp_path, suffix):
    table = Table({"cluster": ["a b", "c"], "catalog": ["a.csv", "c.csv"], "prior_av": ["", "normal:1,0.1"]})
    table.write(tmp_path / f"m.{suffix}", format={"vot": "votable"}.get(suffix))
    settings = read_target_settings(tmp_path / f"m.{suffix}")
    assert (settings["a b"].priors, settings["c"].priors) == ({}, {"av": "normal:1,0.1"})


def test_manifest_overrides_survey_options():
    manifest = pd.DataFrame({"name": ["b"], "prior_av": ["fixed:1"], "min_ess": [70.0]})
    settings = read_target_settings(build_table("ab"), manifest, priors={"av": "fixed:0", "mh": "fixed:0"})
    assert (settings["a"].priors, settings["a"].min_ess) == ({"av": "fixed:0", "mh": "fixed:0"}, Settings.min_ess)
    assert (settings["b"].priors, settings["b"].min_ess) == ({"av": "fixed:1", "mh": "fixed:0"}, 70)


def test_targets_are_sorted_by_decreasing_size():
    assert list(read_target_settings(pd.concat([build_table("abc"), build_table("b")]).iloc[1:])) == ["b", "c", "a"]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"cluster": ["a"], "logage": ["8.2"]}, "'logage' that is not an option.*prior_NAME"),
        ({"cluster": ["a", "a"], "seed": [1, 2]}, "2 entries for the cluster 'a'"),
        ({"cluster": ["A"], "seed": [1]}, "the input lacks: 'A'"),
        ({"cluster": ["a", ""], "seed": [1, 2]}, "Row 2 .* names no cluster"),
        ({"cluster": ["a"], "faint_limit": ["faint"]}, "'faint' in row 1 of column faint_limit"),
        ({"cluster": ["a"], "kind": ["raw"]}, "cluster 'a': The option kind"),
        ({"cluster": ["a"], "column_J": ["Ks"]}, "sets columns"),
        ({"cluster": ["a"], "seed": [1], "Seed": [2]}, "Seed twice"),
        ({"seed": [1]}, "needs a column called cluster"),
    ],
)
def test_invalid_manifest_is_rejected(columns, message):
    with pytest.raises(InputError, match=message):
        read_target_settings(build_table("ab"), pd.DataFrame(columns))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"group_by": "name"}, "no column 'name'"),
        ({"workers": 0}, "--workers must be"),
        ({"scheduler": "tcp://127.0.0.1:1"}, "not both"),
        ({"timeout": 0}, "--timeout must be"),
        ({"formats": ["xlsx"]}, "no --format 'xlsx'"),
        ({"grid": "padova"}, "no grid"),
        ({"control_field": "nowhere.csv"}, "nowhere.csv does not exist"),
        ({"reference": "nowhere.csv"}, "nowhere.csv does not exist"),
        ({"reference_columns": {"av": "AV"}}, "needs --reference"),
        ({"band": "J"}, "no option 'band'"),
    ],
)
def test_invalid_options_are_rejected_before_writing(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        run_survey(build_table("ab"), tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_missing_or_duplicate_cluster_names_are_rejected(tmp_path):
    (directory := tmp_path / "in").mkdir()

    def assert_rejected(source, message, out=tmp_path / "out", **options):
        with pytest.raises(InputError, match=message):
            run_survey(source, out, **options)

    assert_rejected(simulate_stars(), "Give --group-by")
    assert_rejected(build_table([""]), "cluster is empty")
    assert_rejected(pd.DataFrame({"cluster": ["a", "b"], "catalog": ["a.csv", ""]}), "no catalog for b")
    assert_rejected(directory, "holds no catalogs")
    assert_rejected(directory, "Omit --group-by", group_by="cluster")
    assert_rejected(directory, "is the input", out=directory)
    for name in "a.csv", "b.csv":
        simulate_stars().to_csv(directory / name)
    assert_rejected(directory, "no column 'jay'", columns={"J": "jay"})
    simulate_stars().to_csv(directory / "a.txt")
    assert_rejected(directory, "2 entries for the cluster 'a'")


@pytest.mark.parametrize("source", ["catalogs", "catalogs/a.csv"])
def test_magnitude_system_applies_to_targets_and_control_field(tmp_path, source):
    (tmp_path / "catalogs").mkdir()
    for name in ("catalogs/a.csv", "control.csv"):
        (tmp_path / name).write_text("cluster,F200W\na,18.5\n")
    settings = Settings().with_options(magnitude_system="ab", control_field=tmp_path / "control.csv")
    (target,), _ = find_targets(tmp_path / source, settings, None, None, ())
    catalog, _, control, _ = pickle.loads(TaskBuilder(False, 1).build_task(target)[0].inputs)
    assert [stars.photometry["F200W_nircam"].values[0] for stars in (catalog, control)] == pytest.approx([16.8] * 2)
