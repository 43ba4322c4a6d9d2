"""Text and labelled files to tokens and spans, without torch."""
