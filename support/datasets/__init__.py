"""Finds and reads corpora and word vectors, and decides which sentences are scored."""
