"""Read star catalogs: `formats` parses a file, `columns` assigns roles, and `quality` validates the values."""
