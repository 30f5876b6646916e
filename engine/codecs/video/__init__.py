"""Clips, through PyAV. Importing any module here but `containers` imports it."""
