"""Lets Beam stage the package for Dataflow workers. The metadata is in pyproject.toml."""

from setuptools import setup

setup()
