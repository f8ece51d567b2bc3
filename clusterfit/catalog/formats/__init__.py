"""Parse files and in-memory tables into a `RawTable`."""
