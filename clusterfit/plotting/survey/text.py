"""User-supplied text in the labels of a survey's figures."""

from clusterfit.plotting.formatting import shorten_text


def escape_mathtext(text: str, max_length: int = 30) -> str:
    """Shorten `text`, and escape its dollar signs, so that it stays text in a label that has formulas too."""
    return shorten_text(text, max_length).replace("$", r"\$")
