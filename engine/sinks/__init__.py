"""Where results go: a tree of files, a pack, or a count. A sink works in the worker."""
