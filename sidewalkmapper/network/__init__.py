"""The network as a value: building, tidying and reading it."""
