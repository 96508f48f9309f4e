"""Readers, ids, splits, the output folder and exports."""
