"""Photometric bands, passbands, synthetic magnitudes and extinction."""
