"""Reads input files in each supported format, as labelled sentences or as documents.

Start with formats.py, which recognises a file's format and calls the right reader.
docs/data.md has an example of each format.
"""
