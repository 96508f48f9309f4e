"""Curvature, hyperbolicity and the report."""
