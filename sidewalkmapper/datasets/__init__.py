"""Labelled imagery in its several layouts, and synthetic scenes."""
