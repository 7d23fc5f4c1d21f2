"""Walkers that grow a network, window by window."""
