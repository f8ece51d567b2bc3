"""Fit many clusters in parallel, with resumable output."""

DEFAULT_TIMEOUT_S = 1800.0  # per fit; defined here so that --help imports no heavy library
