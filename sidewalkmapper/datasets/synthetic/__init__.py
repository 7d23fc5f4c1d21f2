"""Synthetic neighbourhoods: a random street plan, painted as an orthophoto, with its true paths."""

from sidewalkmapper.datasets.synthetic.town import PIXEL_M, synthetic_scene

__all__ = ["PIXEL_M", "synthetic_scene"]
