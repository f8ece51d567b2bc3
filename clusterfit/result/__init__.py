"""The data of a finished fit: its typed summary, its arrays and their files."""
