"""Find the clusters to fit in a table, a directory or a manifest."""

import os
import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from clusterfit.catalog.catalog import Catalog
from clusterfit.catalog.columns.clusters import find_cluster_column
from clusterfit.catalog.formats.registry import open_table
from clusterfit.catalog.raw_table import format_items, normalize_text
from clusterfit.catalog.reading import CatalogGroups, read_catalog, read_groups
from clusterfit.catalog.stellar_constraints import attach_stellar_constraints
from clusterfit.errors import InputError
from clusterfit.settings import Settings, derive_cluster_name
from clusterfit.surveys.cluster_tables import reject_duplicate_names
from clusterfit.surveys.digests import hash_files
from clusterfit.surveys.manifest import is_manifest, open_manifest, read_manifest
from clusterfit.surveys.naming import derive_seed, escape_surrogates

_BYTES_PER_ROW = 150  # empirical; it affects only the order of the fits and the progress bar
_NOT_A_CATALOG = re.compile(r"(?i)(readme|licen[cs]e).*|.*(~|\.(md|pdf|png|jpe?g|py|sh|ipynb|toml|log|bak))")

type Targets = list[SurveyTarget]


@dataclass(frozen=True)
class SurveyTarget:
    """One cluster of a survey.

    Attributes
    ----------
    name : str
        The cluster's name.
    settings : Settings
        The options that reproduce its fit outside the survey.
    row_count : float
        The number of rows, estimated from the file's size if the cluster has a file of its own.
    groups : CatalogGroups or None
        The table that holds its stars. None if it has a file of its own.
    table_digest : str or None
        The digest of that table's file, if it has one.
    """

    name: str
    settings: Settings
    row_count: float
    groups: CatalogGroups | None = field(default=None, repr=False)
    table_digest: str | None = None

    def load_catalog(self) -> Catalog:
        settings = self.settings
        if self.groups is not None:
            return attach_stellar_constraints(self.groups[self.name], settings.measured)
        stars = read_catalog(settings.catalog, select=settings.select, **settings.reader_options)
        return attach_stellar_constraints(stars, settings.measured)


def find_targets(
    source: Any, settings: Settings, group_by: str | None, manifest: Any, other_inputs: Collection[Any]
) -> tuple[Targets, list[str]]:
    """Return the targets and notes on the input. The largest come first, so that no long fit runs alone at the end.

    The paths in `other_inputs`, such as the config file, are not targets even if they are in the directory `source`.
    """
    notes: list[str] = []
    if isinstance(source, str | os.PathLike) and (directory := Path(source).expanduser()).is_dir():
        if group_by:
            raise InputError(f"{source} is a directory, where each file is one cluster. Omit --group-by.")
        inputs = [manifest, settings.control_field, settings.measured, *settings.filters.values(), *other_inputs]
        targets = _find_in_directory(directory, settings, inputs, notes)
    else:
        targets = _find_in_table(source, settings, group_by, notes)
    if manifest is not None:
        targets = _apply_manifest(targets, manifest, settings, notes)
    seeded = [replace(t, settings=replace(t.settings, seed=derive_seed(t.settings.seed, t.name))) for t in targets]
    return sorted(seeded, key=lambda target: (-target.row_count, target.name)), notes


def _find_in_table(source: Any, settings: Settings, group_by: str | None, notes: list[str]) -> Targets:
    if group_by is None:
        with open_manifest(source) as table:
            if is_manifest(table):
                rows = read_manifest(table, source, settings)
                notes += table.notes
                if missing := [name for name, row in rows.items() if "catalog" not in row]:
                    raise InputError(f"{table.source} gives no catalog for {format_items(missing)}. Add the paths.")
                return [_create_file_target(name, settings.with_options(**row)) for name, row in rows.items()]
        with open_table(source) as table:
            if (index := find_cluster_column(table)) is None:
                raise InputError(
                    f"{table.source} has no column called cluster. Give --group-by the column that names "
                    f"each star's cluster, or use `clusterfit fit` for one cluster. {table.list_columns()}"
                )
            group_by = table.get_label(index)
    groups = read_groups(source, group_by, select=settings.select, **settings.reader_options)
    sizes = groups.sizes
    if unnamed_count := sizes.pop("", 0):
        if not sizes:
            raise InputError(f"The column {group_by} is empty. Give --group-by one that names the clusters.")
        notes.append(f"{unnamed_count:,} rows have no value in the column {group_by}, and were excluded.")
    path = Path(source).expanduser() if isinstance(source, str | os.PathLike) else None
    settings, digest = settings.with_options(catalog=path), hash_files(path) if path else None
    return [
        SurveyTarget(name, settings.with_options(select={group_by: name}), size, groups, digest)
        for name, size in sizes.items()
    ]


def _find_in_directory(directory: Path, settings: Settings, other_inputs: list[Any], notes: list[str]) -> Targets:
    excluded = {Path(other).resolve() for other in other_inputs if isinstance(other, str | os.PathLike)}
    try:
        entries = sorted(p for p in directory.iterdir() if p.name[0] != "." and p.resolve() not in excluded)
    except OSError as error:
        raise InputError(f"Cannot list {directory}: {error.strerror}. Check its permissions.") from error
    skipped = {path for path in entries if path.is_dir() or _NOT_A_CATALOG.fullmatch(path.name)}
    if skipped:
        notes.append(f"Not read as catalogs: {escape_surrogates(format_items(sorted(path.name for path in skipped)))}.")
    catalogs = [(escape_surrogates(derive_cluster_name(path)), path) for path in entries if path not in skipped]
    targets = [_create_file_target(name, settings.with_options(catalog=path)) for name, path in catalogs]
    if not targets:
        raise InputError(f"{directory} holds no catalogs. Give a directory that has a file for each cluster.")
    reject_duplicate_names(str(directory), [target.name for target in targets])
    return targets


def _create_file_target(name: str, settings: Settings) -> SurveyTarget:
    try:
        return SurveyTarget(name, settings, Path(str(settings.catalog)).stat().st_size / _BYTES_PER_ROW)
    except OSError:
        return SurveyTarget(name, settings, 0)  # the error is reported when the catalog is read


def _apply_manifest(targets: Targets, manifest: Any, settings: Settings, notes: list[str]) -> Targets:
    """Override the options of each target that `manifest` lists."""
    with open_manifest(manifest) as table:
        rows = {normalize_text(name): row for name, row in read_manifest(table, manifest, settings).items()}
    notes += table.notes
    names = {normalize_text(target.name) for target in targets}
    if unknown := [name for name in rows if name not in names]:
        raise InputError(
            f"{table.source} names clusters that the input lacks: {format_items(map(repr, unknown))}. "
            f"Spell them as the input does ({format_items(map(repr, sorted(names)), 3)}), or remove them."
        )
    fixed_options = {"catalog", "select", *settings.reader_options} if targets[0].groups is not None else {"catalog"}
    if conflicts := fixed_options & {option for row in rows.values() for option in row}:
        raise InputError(
            f"{table.source} sets {min(conflicts)}, which the input already determines. "
            "Remove that column, or give a manifest with a catalog column as the input."
        )
    return [replace(t, settings=t.settings.with_options(**rows.get(normalize_text(t.name), {}))) for t in targets]
