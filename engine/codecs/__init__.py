"""Bytes to uint8 arrays and back."""
