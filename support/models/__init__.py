"""Saving, loading and running models; BERT as an input; a forward pass in numpy."""
