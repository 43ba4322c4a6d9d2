"""Saving and loading a model, running one in batches, BERT, and the numpy pass."""
