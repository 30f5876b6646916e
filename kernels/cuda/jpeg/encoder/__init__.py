"""Encode a ragged batch as JPEG files, with the bytes of libjpeg-turbo."""
