"""A hierarchical linear fit to a survey's saved posteriors. Read `fitting.py` first."""
