"""The device's part in reading and writing JPEG files."""
