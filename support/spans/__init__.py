"""From the pointer's probabilities to spans and mentions. Nothing here uses torch."""
