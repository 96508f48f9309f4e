"""Downstream models and their evaluation."""
