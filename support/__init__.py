"""The plumbing. It is internal, and may change in any release."""

VERSION = "0.5.0"
