"""Around the training loop: settings, flags, the run; --adapt and --partial."""

from support.compat import moved_names

__getattr__ = moved_names("training.")
