"""`clusterfit explore`: a local page whose sliders move an isochrone over a catalog's stars."""
