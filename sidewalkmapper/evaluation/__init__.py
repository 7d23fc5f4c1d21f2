"""Scores of a network against the truth."""
