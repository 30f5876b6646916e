"""SRC and DST at fsspec URLs. Only `urls` is imported by a run that has none."""
