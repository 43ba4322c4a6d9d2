"""From a name to sentences or word vectors."""
