"""Each form of file, labelled or not, as tokens and spans or as documents."""
