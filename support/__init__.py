"""The plumbing. It is internal, and may change in any release."""

VERSION = "0.8.0"
# How messages name the detection command. Once installed, we are bdrybot.support.
DETECT = "detect.py" if __name__ == "support" else "bdrybot detect"


class UserError(ValueError):
    """A fault in what the user gave. A command prints it as one line.

    Any other exception but the system's is a bug, and keeps its traceback.
    """
