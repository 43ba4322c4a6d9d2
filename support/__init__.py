"""The plumbing. It is internal, but its old paths still import."""

import sys

from support.compat import OldPaths, moved_name

VERSION = "0.4.0"
__getattr__ = moved_name
sys.meta_path.append(OldPaths())
