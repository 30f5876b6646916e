"""Arrays in, arrays out. Nothing here knows files, flags or step names."""
