"""What needs a look at the whole set before a run: its duplicates, and its splits."""
