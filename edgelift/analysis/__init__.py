"""Curvature, hyperbolicity and the report."""

from edgelift.analysis.curvature import Curvature, ricci_curvature
from edgelift.analysis.hyperbolicity import Hyperbolicity, delta_hyperbolicity

__all__ = ["Curvature", "Hyperbolicity", "delta_hyperbolicity", "ricci_curvature"]
