"""A word's numbers: its rows in the table of vectors, and its characters."""

import unicodedata

from support.readers.wordpiece import split_word

PAD, UNKNOWN, WORD_START, WORD_END = range(4)  # the reserved character ids
LONGEST_WORD = 20  # the character CNN reads only the two ends of a longer word
TYPOGRAPHY = str.maketrans("‘’“”„«»–—", '\'\'"""""--')


def plain(text: str) -> str:
    """Without accents or curly quotes, which training text often lacks."""
    if text.isascii():
        return text
    letters = unicodedata.normalize("NFKD", text.translate(TYPOGRAPHY))
    return "".join(c for c in letters if not unicodedata.combining(c))


def spellings(word: str) -> tuple[str, str, str]:
    """The forms under which a word's vector is looked for, in order."""
    return word, word.lower(), plain(word).lower()


class WordIds:
    """Numbers for words and characters. Row 0, a zero vector, is any unknown word.

    The first `tuned` words have vectors that training adjusts. With `pieces` the
    entries are parts of words, and a word's vector is the mean of its parts'.
    """

    def __init__(
        self, words: list[str], chars: list[str], tuned: int, pieces: bool = False
    ) -> None:
        self.words, self.chars, self.tuned, self.pieces = words, chars, tuned, pieces
        self.word_ids = {word: i for i, word in enumerate(words, 1)}
        self.char_ids = {char: i for i, char in enumerate(chars, WORD_END + 1)}

    def rows(self, word: str) -> list[int]:
        ids = self.word_ids
        if self.pieces:
            return split_word(plain(word).lower(), ids)
        return [next((ids[form] for form in spellings(word) if form in ids), 0)]

    def spell(self, word: str) -> list[int]:
        if len(word) > LONGEST_WORD:
            word = word[: LONGEST_WORD // 2] + word[-LONGEST_WORD // 2 :]
        ids = self.char_ids
        letters = [ids.get(c) or ids.get(plain(c)[:1], UNKNOWN) for c in word]
        return [WORD_START, *letters, WORD_END]
