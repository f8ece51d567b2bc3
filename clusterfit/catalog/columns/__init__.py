"""Assign a role, such as a band or its uncertainty, to each column of a `RawTable`."""
