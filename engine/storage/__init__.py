"""Where files lie: a disk, or a store at an fsspec URL. Names are relative, with forward slashes."""
