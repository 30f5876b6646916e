"""Looking at a folder and checking it: stats, preview and diff."""
