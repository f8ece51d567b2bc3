"""A loaded numeric column, and the context in which columns are assigned roles."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from clusterfit.arrays import FloatArray
from clusterfit.catalog.cells import NumericCells, is_sentinel, mask_sentinels
from clusterfit.catalog.columns.names import Heading, rank_roles
from clusterfit.catalog.columns.roles import Overrides
from clusterfit.catalog.columns.units import get_conversion_factor
from clusterfit.catalog.raw_table import RawTable
from clusterfit.errors import InputError

MAX_SAMPLE_SIZE = 20_000  # values from which a column's statistics are computed; bounds the time


@dataclass(frozen=True)
class Column:
    """A numeric column. `index` is its index in the table, and `label` its name or number for messages.

    If `is_from_flux`, the values are AB magnitudes that were computed from the table's fluxes.
    """

    index: int
    label: str
    heading: Heading
    unit: str
    numbers: NumericCells
    is_from_flux: bool = False

    @property
    def values(self) -> FloatArray:
        return self.numbers.values

    @cached_property
    def role_ranks(self) -> dict[str, int]:
        return rank_roles(self.heading)

    @cached_property
    def sample(self) -> FloatArray:
        """Up to `MAX_SAMPLE_SIZE` evenly spaced values, without blanks and sentinels."""
        valid = self.values[np.isfinite(self.values)]
        valid = valid[~is_sentinel(valid)]
        return valid[:: len(valid) // MAX_SAMPLE_SIZE + 1].copy()  # a view would keep the whole column in memory

    @cached_property
    def distinct_values(self) -> FloatArray:
        """The sorted, distinct values of `sample`, among which a fill value counts only once."""
        return np.unique(self.sample)

    @property
    def has_malformed_numbers(self) -> bool:
        """Whether it has unparsable numbers, such as "15.2 ± 0.1", which must be rejected and not ignored."""
        return bool(re.match(r"\D*\d+[.,]\d", self.numbers.example[1]))

    @property
    def is_text(self) -> bool:
        return self.numbers.unreadable > np.isfinite(self.values).sum() and not self.has_malformed_numbers

    @property
    def is_integer(self) -> bool:
        return bool((self.sample == np.round(self.sample)).all())

    def is_convertible(self, unit: str) -> bool:
        return get_conversion_factor(self.unit, unit) is not None

    def scale_values(self, factor: float) -> Column:
        if factor == 1:
            return self
        return replace(self, unit="", numbers=replace(self.numbers, values=mask_sentinels(self.values) * factor))

    def to_unit(self, unit: str) -> Column:
        return self if self.numbers.is_sexagesimal else self.scale_values(get_conversion_factor(self.unit, unit) or 1)


@dataclass(frozen=True)
class MappingContext:
    """The inputs of every step of role assignment.

    Attributes
    ----------
    table : RawTable
    headings : list of Heading
        Of every column of `table`.
    columns : list of Column
        The numeric columns that were loaded, in the table's order.
    overrides : Overrides
        The user's --column options.
    notes : list of str
        Messages for the user, to which each step appends.
    """

    table: RawTable
    headings: list[Heading]
    columns: list[Column]
    overrides: Overrides
    notes: list[str]

    @cached_property
    def metadata(self) -> str:
        return "\n".join(self.table.metadata)

    @cached_property
    def header_tokens(self) -> set[str]:
        """The words of the metadata and the column names, in lower case."""
        return set(re.split(r"[\W_]+", " ".join([self.metadata, *self.table.names]).lower()))

    @cached_property
    def unassigned_columns(self) -> list[Column]:
        """The columns that no override names."""
        return [column for column in self.columns if column.index not in self.overrides.values()]

    def get_override_column(self, role: str) -> Column | None:
        return next((column for column in self.columns if column.index == self.overrides.get(role)), None)

    def has_names(self, *base_names: str) -> bool:
        """Check whether the table has a column with each of `base_names`."""
        return {heading.base_name for heading in self.headings} >= set(base_names)

    def check_parsable(self, column: Column, role: str) -> None:
        """Raise InputError if `column`, which was selected for `role`, has a cell that is not a number."""
        if column.numbers.unreadable:
            row, text = column.numbers.example
            raise InputError(
                f"{self.table.source}: {text[:40]!r} in column {column.label}, data row {row + 1}, is not a number. "
                f"Correct or empty such cells ({column.numbers.unreadable:,} in this column), "
                f"or ignore the column with --column {role}=none."
            )
