"""The posterior of one catalog, composed of the terms in `model.terms`."""
