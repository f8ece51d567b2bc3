"""Metadata of the columns of saved tables."""

from typing import NamedTuple


class Column(NamedTuple):
    """A column's description, its unit in astropy's notation, and its decimals (at most 6) in an MRT file."""

    description: str
    unit: str = ""
    decimals: int = 3
