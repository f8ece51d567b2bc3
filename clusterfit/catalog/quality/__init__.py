"""Validate, calibrate and deduplicate the values of a `MappedTable`."""
