"""How a quantity is named in tables and on axes."""

from dataclasses import dataclass

# astropy's spelling -> plain text, and TeX that both LaTeX and matplotlib parse
_UNIT_SPELLINGS = {"solMass": ("Msun", r"$M_\odot$"), "dex(yr)": ("yr", "yr")}


@dataclass(frozen=True)
class Label:
    """A quantity's `description`, plain-text `symbol`, `tex` for LaTeX and matplotlib, and astropy `unit`."""

    description: str
    symbol: str
    tex: str
    unit: str = ""

    @property
    def text_unit(self) -> str:
        return _UNIT_SPELLINGS.get(self.unit, (self.unit,) * 2)[0]

    @property
    def tex_unit(self) -> str:
        return _UNIT_SPELLINGS.get(self.unit, (self.unit,) * 2)[1]

    @property
    def axis_label(self) -> str:
        return f"{self.tex} ({self.tex_unit})" if self.unit else self.tex


def make_subscripted_label(description: str, letter: str, subscript: str, unit: str = "") -> Label:
    """Make a label whose symbol is the TeX `letter` with an upright `subscript`."""
    return Label(description, f"{letter.lstrip('\\')}_{subscript}", rf"${letter}_\mathrm{{{subscript}}}$", unit)
