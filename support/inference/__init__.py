"""A model on disk and at work."""
