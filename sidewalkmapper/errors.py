"""The one error class that the command line turns into a message."""


class SidewalkMapperError(Exception):
    """A problem that the user can fix. The text gives the cause and the fix."""
