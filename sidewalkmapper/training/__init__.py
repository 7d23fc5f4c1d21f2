"""Imitation and GRPO."""
