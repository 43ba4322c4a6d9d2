"""Around the training loop: settings, flags, the run; --adapt and --partial."""

from support.compat import moved_name

__getattr__ = moved_name
