"""The plumbing. It is internal, and may change in any release."""

VERSION = "0.7.0"


class UserError(ValueError):
    """A fault in what the user gave. A command prints it as one line.

    Any other exception but the system's is a bug, and keeps its traceback.
    """
