"""Turns a document into sentences and tokens.

view.py cleans the text, using html.py, markdown.py, pdf.py and wrapping.py. Then
tokeniser.py splits the cleaned text.
"""
