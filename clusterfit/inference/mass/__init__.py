"""The second stage of a fit: the mass function and binaries, from every star at full weight. Read `measurement.py`."""
