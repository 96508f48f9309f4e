"""Downstream models, and the ranking and metrics that judge them."""
