"""The presentation of a fit: its tables, HTML report and comparisons, and the `Result` that provides them."""
