"""User-defined bands, from transmission curves and from columns of isochrone files."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from clusterfit.cli.main import main
from clusterfit.errors import InputError
from clusterfit.grids.interpolation import interpolate_isochrone
from clusterfit.grids.loading import list_grid_notes, load_grid
from clusterfit.grids.readers.custom_bands import register_grid_bands
from clusterfit.photometry import passbands
from clusterfit.photometry.bands import BANDS, format_math_label, get_band, normalize_observable
from clusterfit.photometry.filters import register_filter
from clusterfit.photometry.spectra import WAVELENGTHS_UM

pytestmark = pytest.mark.usefixtures("unregister_added_bands")


def make_curve(band):
    """Return the wavelengths (Angstroms) and transmissions of `band`, (n_bins, 2)."""
    return np.column_stack([1e4 * WAVELENGTHS_UM, passbands.get_passband(band)])


def write_curve(path, table, **options):
    np.savetxt(path, table, **options)
    return path


def compute_dwarf_magnitudes(bands, grid="parsec", av=0.0):
    table = interpolate_isochrone(load_grid(grid), bands, 0.0, 8.0, av=av)
    return table.query("log_g > 4 and log_teff > 3.602")[bands].to_numpy()


@pytest.mark.parametrize(("band", "grid"), [("g_ps1", "mist"), ("i_ps1", "mist"), ("V", "mist")])
def test_registered_curve_reproduces_tabulated_magnitudes(tmp_path, band, grid):
    """The bundled bands use MIST's corrections, whereas the registered one is synthesized relative to SDSS."""
    name = f"my_{band}"
    register_filter(name, write_curve(tmp_path / "curve.dat", make_curve(band)), BANDS[band].zero_point)
    assert_allclose(*compute_dwarf_magnitudes([name, band], grid, av=2.0).T, atol=0.02)


def test_registration_is_idempotent_and_rejects_conflicting_or_invalid_names(tmp_path):
    path = write_curve(tmp_path / "a.csv", make_curve("W1")[::-1], delimiter=",", header="wavelength,T", comments="")
    band = register_filter("Lprime", path)
    assert (band.wavelength_um, band.ab_minus_vega) == pytest.approx((3.368, 2.694), abs=0.003)
    assert band.is_infrared and normalize_observable("j-lprime") == "J-Lprime"
    assert register_filter("Lprime", path) is band
    for name in ("Lprime", "lprime", "ks", "K"):
        with pytest.raises(InputError, match="already a band"):
            register_filter(name, write_curve(tmp_path / "b.dat", make_curve("W2")))
    with pytest.raises(InputError, match="not a valid band name"):
        register_filter("a-b", path)


def test_votable_detector_type_selects_photon_or_energy_response(tmp_path):
    def get_pivot_wavelength(name, detector, table):
        rows = "".join(f"<TR><TD>{x}</TD><TD>{y}</TD></TR>" for x, y in table)
        (tmp_path / name).write_text(
            '<?xml version="1.0"?><VOTABLE version="1.1"><RESOURCE><TABLE>'
            f'<PARAM name="DetectorType" value="{detector}" datatype="char" arraysize="*"/>'
            '<FIELD name="Wavelength" unit="Angstrom" datatype="double"/>'
            '<FIELD name="Transmission" datatype="double"/>'
            f"<DATA><TABLEDATA>{rows}</TABLEDATA></DATA></TABLE></RESOURCE></VOTABLE>"
        )
        return register_filter(name, tmp_path / name).wavelength_um

    per_energy = make_curve("G")
    per_energy[:, 1] *= per_energy[:, 0]
    assert (
        get_pivot_wavelength("photons", 1, make_curve("G"))
        == get_pivot_wavelength("energy", 0, per_energy)
        == BANDS["G"].wavelength_um
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "could not be read"),
        ("", "not a transmission curve"),
        ("5000\n5100\n5200\n", "not a transmission curve"),
        ("<VOTABLE><RESOURCE>", "not a transmission curve"),
        ("5000 0\n5100 0\n5200 0\n", "not all zero"),
        ("5000 0\n5100 nan\n5200 1\n", "finite"),
        ("500 0\n550 1\n600 0\n", "outside the model spectra.*Angstroms"),
        ("5000 0\n5000.001 1\n5000.002 0\n", "too narrow"),
    ],
)
def test_invalid_curves_are_rejected_with_the_cause(tmp_path, text, cause):
    if text is not None:
        (tmp_path / "bad.dat").write_text(text)
    with pytest.raises(InputError, match=rf"bad\.dat .*{cause}"):
        register_filter("bad", tmp_path / "bad.dat")
    assert "bad" not in BANDS


def test_unregistered_band_has_a_label():
    assert get_band("J") is BANDS["J"]
    assert format_math_label("old_one-J") == r"$\mathrm{old\_one} - J$"


def test_ambiguous_filter_error_lists_the_candidate_bands():
    with pytest.raises(InputError, match="F555W_acs or F555W_wfc3 or F555W_wfpc2"):
        normalize_observable("F555W-I")


@pytest.mark.parametrize(
    ("file", "column", "equivalent"),
    [
        ("parsec/cmd2.7_UBVRIJHK_Z0.0155_9ages.dat", "Vmag", "V"),
        ("parsec/cmd3.7_gaiaEDR3_3Z_11ages.dat", "G_RPmag", "RP"),
        ("mist/MIST_iso_5fd2532653c27.iso.cmd", "PS_g", "g_ps1"),
        ("dartmouth/fehp00afep0.UBVRIJHKsKp", "Rmag", "R"),
    ],
)
def test_grid_column_registers_as_a_band_with_accurate_extinction(shared_data, tmp_path, file, column, equivalent):
    path = shared_data / "isochrones" / file
    if column == f"{equivalent}mag":  # the file has the letter alone, which names a bundled band
        (tmp_path / "renamed").write_text(path.read_text().replace(f" {equivalent}  ", f" {column}  "))
        path = tmp_path / "renamed"
    assert [band.name for band in register_grid_bands(path, ["J", column, "absent"])] == [column]
    assert register_grid_bands(path, [column]) == []
    grid = load_grid(path)
    assert f"{column} is read from the grid" in list_grid_notes(grid, [column])[-1]
    unreddened, reddened = (
        interpolate_isochrone(grid, [column, equivalent], grid.mh[0], grid.logage[-1], av=av) for av in (0, 1)
    )
    inferred, expected = (reddened - unreddened)[unreddened["log_teff"] > 3.7][[column, equivalent]].median()
    assert inferred == pytest.approx(expected, rel=0.05)


def test_duplicate_ages_may_differ_in_the_last_digit(shared_data):
    register_grid_bands(shared_data / "isochrones/dartmouth", ["Kp"])
    assert "Kp" in load_grid(shared_data / "isochrones/dartmouth").bands


def test_non_magnitude_column_is_rejected(shared_data):
    with pytest.raises(InputError, match="does not behave like a magnitude"):
        register_grid_bands(shared_data / "isochrones/parsec/cmd3.7_gaiaEDR3_3Z_11ages.dat", ["int_IMF"])


def test_bands_command_lists_every_band(capsys):
    with pytest.raises(SystemExit) as raised:
        main(["bands"])
    rows = {line.split()[0]: line.split()[1:] for line in capsys.readouterr().out.splitlines()[1:]}
    assert raised.value.code == 0 and list(rows) == list(BANDS)
    assert rows["g_lsst"] == ["Rubin", "0.479", "AB", "-0.103"]


@pytest.mark.parametrize(
    ("header", "angstroms_per_unit", "separator", "decimal_mark"),
    [
        ("wavelength_nm,transmission", 10, ",", "."),
        ("# lambda (micron) T", 1e4, " ", "."),
        ("# Centred on 1.6 um", 1, ", ", "."),
        ("wavelength\ttransmission", 1, "\t", ","),
        ("Our filter\nlambda [nm];T", 10, ";", ","),
    ],
)
def test_curve_unit_and_decimal_mark_are_parsed(tmp_path, header, angstroms_per_unit, separator, decimal_mark):
    rows = [f"{x / angstroms_per_unit:.6f}\0{y:.8f}".replace(".", decimal_mark) for x, y in make_curve("H")]
    (tmp_path / "curve").write_text("\n".join([header, *rows]).replace("\0", separator))
    assert register_filter("mine", tmp_path / "curve").wavelength_um == pytest.approx(1.646, abs=0.002)


def test_ultraviolet_curve_requires_unit(tmp_path):
    rows = "1500 0\n1600 1\n1700 1\n1800 0\n"
    (tmp_path / "curve").write_text(rows)
    with pytest.raises(InputError, match="peaks at a wavelength of 1600, and does not state the unit"):
        register_filter("mine", tmp_path / "curve")
    (tmp_path / "curve").write_text(f"# Angstroms\n{rows}")
    assert register_filter("mine", tmp_path / "curve").wavelength_um == pytest.approx(0.165, abs=0.002)
