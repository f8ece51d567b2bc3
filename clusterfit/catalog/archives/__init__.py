"""Download catalogs from the Gaia archive and VizieR."""
