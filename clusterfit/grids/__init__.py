"""Isochrone grids: reading, matching, interpolation, and magnitudes in any band."""
