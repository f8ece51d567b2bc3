"""The data that ships with the package, and the registry of bundled grids. Importable without numpy."""

from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from clusterfit.citations import MIST_V2, PARSEC, Publication


@dataclass(frozen=True)
class BundledGrid:
    """An entry of `BUNDLED_GRIDS`, whose key is the lower-case name that `--grid` takes.

    Attributes
    ----------
    file_name : str
        The file in isochrones/, as `Grid.save` writes it.
    display_name : str
        The name in notes, reports and saved results, which becomes `Grid.name`.
    citations : tuple of Publication
        The papers that describe the models.
    """

    file_name: str
    display_name: str
    citations: tuple[Publication, ...]

    @property
    def path(self) -> Path:
        return get_bundled_path("isochrones", self.file_name)


BUNDLED_GRIDS = {
    "parsec": BundledGrid("parsec.npz", "PARSEC 1.2S", PARSEC),
    "mist": BundledGrid("mist.npz", "MIST v2.5 (v/vcrit = 0.4)", MIST_V2),
}


def get_bundled_path(directory: str, file_name: str) -> Path:
    """Return the path of `file_name` in the bundled `directory`, "isochrones" or "catalogs".

    A checkout's copy takes precedence, because an editable install's copy goes stale at a `git pull`.
    """
    checkout = Path(__file__).parents[1]
    if (checkout / "pyproject.toml").exists() and (checkout / directory / file_name).exists():
        return checkout / directory / file_name
    return Path(str(files("clusterfit_data") / directory / file_name))


def example_catalog() -> Path:
    """Return the path of a simulated 2MASS catalog of a cluster like NGC 2168."""
    return get_bundled_path("catalogs", "simulated_ngc2168_like.csv")
