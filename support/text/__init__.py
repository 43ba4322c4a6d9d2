"""A document's markup, its wrapped lines, the reader's view, the tokeniser."""
