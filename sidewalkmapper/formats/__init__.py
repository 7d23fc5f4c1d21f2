"""Reads and writes networks: one file a format, with their tags, styles and pictures."""
