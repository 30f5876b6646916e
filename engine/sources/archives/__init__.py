"""Reading archives in place. A format is one module with a `Reader`, and a line in `ARCHIVE_FORMATS`."""
