"""The journals' column widths. This module loads no matplotlib."""

# One and two columns. Sources: aastex631.cls, A&A's instructions for authors, and mnras.cls
JOURNAL_WIDTHS_IN = {"aas": (3.35, 7.1), "aa": (88 / 25.4, 180 / 25.4), "mnras": (244 / 72.27, 508 / 72.27)}
