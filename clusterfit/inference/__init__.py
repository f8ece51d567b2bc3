"""The stages of a fit. Start with `pipeline`."""
