"""The action space, the two policies and their checkpoints."""
