"""Readers of native isochrone files: Padova, PARSEC, MIST, BaSTI and Dartmouth."""
