"""The record that DST keeps of its outputs: what each was made from, and whether it is still sound."""
