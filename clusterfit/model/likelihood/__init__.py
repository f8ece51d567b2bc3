"""The compiled likelihood, assembled from the terms: isochrone -> knots -> cells -> selection -> mixture."""
