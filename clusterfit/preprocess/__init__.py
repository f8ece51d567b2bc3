"""Prepare a catalog's photometry for the likelihood: star selection, imputation, features, cuts and weights."""
