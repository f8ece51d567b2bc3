"""The survey's table and its map, from edited summaries."""

import numpy as np
import pytest
from astropy.table import Table
from edits import add_stellar_classes, with_estimates

from clusterfit.plotting.layout.panels import FigureOptions
from clusterfit.plotting.survey.galaxy import draw_galaxy
from clusterfit.plotting.survey.population import draw_population
from clusterfit.surveys.page import list_page_file_names, render_page_files
from clusterfit.surveys.table import TABLE_FILES, build_dataframe, build_row, encode_table_files, to_astropy_table

CENTRE, POLE = {"ra": 266.40499, "dec": -28.93617}, {"ra": 192.85948, "dec": 27.12825}
ODD_NAME = "-" * 90 + "χ #"


@pytest.fixture(scope="module")
def frame(example_fit):
    fit = with_estimates(example_fit, distance_pc={"median": 1000.0})
    unclassified = fit.info.to_dict() | {"class_counts": {}}
    records = [
        add_stellar_classes(fit).info.to_dict() | {"name": "centre", "structure": CENTRE | {"pmra_error": 0.0123}},
        unclassified | {"name": "pole", "structure": POLE, "class_counts": {"single": 9}},
        unclassified | {"name": "nowhere", "structure": {}},
        {"name": ODD_NAME, "status": "failed", "warnings": ["Too few stars."], "settings": {"seed": 1}},
    ]
    return build_dataframe(build_row(record, "directory") for record in records)


def test_rows_have_galactic_coordinates_and_class_counts(frame):
    rows, columns = frame.set_index("cluster"), ["X", "Y", "Z", "R_GC", "b"]
    np.testing.assert_allclose(rows.loc[["centre"], columns], [[1000, 0, 0, 7122, 0]], atol=0.01)
    np.testing.assert_allclose(rows.loc[["pole"], columns], [[0, 0, 1000, 8122, 90]], atol=0.01)
    counts = ["n_blue_stragglers", "n_white_dwarfs"]
    assert rows.loc[["centre", "pole"], counts].to_numpy().tolist() == [[2, 1], [0, 0]]
    assert rows.loc[["nowhere", ODD_NAME], [*columns, "l", *counts, "pmra_error"]].isna().all(axis=None)


def test_every_format_round_trips_with_descriptions(frame, tmp_path):
    for name, content in encode_table_files(frame, TABLE_FILES).items():
        (tmp_path / name).write_bytes(content)
    table, mrt = Table.read(tmp_path / "clusters.ecsv"), Table.read(tmp_path / "clusters.mrt", format="ascii.mrt")
    for name, column in to_astropy_table(frame).columns.items():
        assert column.description
        assert (table[name].description, table[name].unit) == (column.description, column.unit)
    for name in mrt.colnames[1:]:
        assert (mrt[name].description, mrt[name].unit) == (table[name].description, table[name].unit)
    assert mrt["cluster"][0].encode().decode("unicode_escape") == ODD_NAME and mrt["logage"].mask[0]
    assert (mrt["pmra_error"][1], mrt["n_white_dwarfs"][1], mrt["Z"][3]) == (0.012, 1, 1000)
    assert mrt["logage"][1] == round(frame["logage"][1], 3)
    fits = Table.read(tmp_path / "clusters.fits")
    assert (fits["Z"][3], fits["z"][3]) == (frame["Z"][3], frame["z"][3])


def test_page_maps_only_clusters_with_coordinates(frame):
    with_coordinates = frame.dropna(subset="X").assign(logage=[7.0, 9.0])
    (scatter,) = draw_galaxy(with_coordinates, FigureOptions()).axes[0].collections
    np.testing.assert_allclose(scatter.get_offsets(), [[1, 0], [0, 0]], atol=1e-4)
    assert list(scatter.get_array()) == [7, 9]
    links = dict.fromkeys(frame["cluster"], "report.html")
    files = render_page_files("t", frame, links, None, [], [], True)
    assert set(files) == set(list_page_file_names(True, False)) and b'src="galaxy.png"' in files["index.html"]
    assert "galaxy.png" not in render_page_files("t", frame.assign(X=np.nan), links, None, [], [], True)


def test_rows_give_the_grid_the_main_priors_and_those_that_were_set(baseline, frame):
    assert set(baseline.table["grid"]) == {"PARSEC 1.2S"}
    priors = baseline.table["priors"][0].split("; ")
    assert [text.split()[0] for text in priors] == ["mh", "logage", "distance_modulus", "ebv", "binary_fraction"]
    assert priors[0] == "mh fixed at 0" and priors[1].startswith("logage normal(")
    assert frame.set_index("cluster").loc[ODD_NAME, ["grid", "priors"]].tolist() == ["", ""]


def test_parameter_of_only_some_clusters_is_a_column(example_fit):
    estimates = {"median": 7.0, "prior_fraction": 0.25}, None
    fits = [with_estimates(example_fit, observed_mass=estimate) for estimate in estimates]
    frame = build_dataframe(build_row(fit.info.to_dict() | {"name": str(i)}, "") for i, fit in enumerate(fits))
    np.testing.assert_array_equal(frame[["observed_mass", "observed_mass_prior_fraction"]], [[7, 0.25], [np.nan] * 2])
    table = to_astropy_table(frame)
    assert len({name.lower() for name in table.colnames}) == len(table.colnames) - 1  # z and Z
    assert "pmra_err" not in table.colnames and table["W_err"].unit == "km/s"
    assert table["observed_mass_err"].unit == "solMass" and table["observed_mass_prior_fraction"].unit is None


def test_population_figure_substitutes_a_measured_parameter(frame):
    radii = {f"half_mass_radius_pc{suffix}": 2.0 for suffix in ("", "_lower_total", "_upper_total")}
    clusters = frame[frame["status"] == "ok"].assign(mh_prior_fraction=0.9, logage_prior_fraction=0.1, **radii)
    assert draw_population(clusters, FigureOptions()).axes[2].lines[-1].get_ydata().tolist() == [2, 2, 2]


def test_population_figure_omits_values_that_repeat_their_priors(frame):
    clusters = frame[frame["status"] == "ok"].assign(mh=[0.1, 0.2, 0.3], mh_prior_fraction=[0.2, 0.6, 1.0])
    axes = draw_population(
        clusters.assign(logage_prior_fraction=0.1, binary_fraction_prior_fraction=1), FigureOptions()
    ).axes
    assert list(axes[2].lines[-1].get_ydata()) == [0.1]
    assert [[text.get_text()[-6:] for text in axes[i].texts] for i in (0, 2, 3)] == [[], ["2 of 3"], ["3 of 3"]]
