"""Figures of fits and surveys. `formatting` also serves the tables, and loads no matplotlib."""
