"""detect.py --to-label."""

import pytest
from cases import ROOT

import detect
from data import read_corpus
from support.detection import choosing
from support.detection.choosing import Chooser

NOTES = r"""# Notes from **Leeds**

Thanks to [Nora Finch](https://example.org/nora), who wrote [sic] in a\\b [1]
and then left Oslo(Norway). It rained all day. It rained all day.

    {"text": "Ada Lovelace", "label": []}

---
- Marks &amp; Spencer 🎉 grew.
"""


class Doubts:
    """A stand-in, for which the word "Q0.4" is a name with the probability 0.4."""

    def candidate_tokens(self, rows, floor):
        return [
            [(i, i, float(t[1:])) for i, t in enumerate(row) if t[0].isupper()]
            for row in rows
        ]


def chosen(lines, wanted):
    chooser = Chooser(Doubts(), wanted)
    for line in lines:
        chooser.add({line: line.split()})
        assert len(chooser.pool) < 2 * (wanted + choosing.POOL)
    return chooser.lines()


def test_all_the_sentences_read_back_as_the_same_with_the_same_mentions(file, capsys):
    detect.main([file(NOTES, "notes.md"), "--to-label", "50"])
    output = capsys.readouterr().out
    text = read_corpus(file(output, "labels.txt"))
    assert len(text) == len(output.splitlines())
    assert sorted(" ".join(s.tokens) for s in text) == [
        "It rained all day .",
        "Marks & Spencer 🎉 grew .",
        "Notes from Leeds",
        r"Thanks to Nora Finch , who wrote [ sic ] in a \ b [ 1 ] and then left Oslo "
        "( Norway ) .",
    ]
    names = {"".join(s.tokens[a : b + 1]) for s in text for a, b in s.spans}
    found = detect.Detector.load().detect(NOTES, "markdown")
    assert names == {m.name.replace(" ", "") for m in found} - {"AdaLovelace"}


def test_the_most_doubted_come_first_and_a_name_counts_once():
    lines = ["a S0.99", "b Q0.5", "c Q0.5", "d R0.2", "e", "f T0.7"]
    assert chosen(lines, 4) == ["b Q0.5", "f T0.7", "d R0.2", "a S0.99"]


def test_a_very_long_sentence_and_a_lone_word_come_last():
    long = "Q0.5 R0.5" + " and" * 60
    assert chosen([long, "T0.1", "it is so sure"], 9) == ["it is so sure", long, "T0.1"]


def test_memory_is_bounded_and_one_name_cannot_crowd_out_the_others(monkeypatch):
    monkeypatch.setattr(choosing, "POOL", 5)
    lines = ["early R0.2", *(f"w{i} Q0.5" for i in range(200)), "late T0.3"]
    assert chosen(lines, 3) == ["w0 Q0.5", "late T0.3", "early R0.2"]


def test_any_model_serves_and_a_bad_file_loses_nothing(file, capsys):
    flags = ["--model", str(ROOT / "tests/format2"), "--to-label", "1", "gone.txt"]
    with pytest.raises(SystemExit, match="1"):
        detect.main([*flags, file("Ada met X. We left.", "a.txt")])
    assert len(capsys.readouterr().out.splitlines()) == 1


@pytest.mark.parametrize(
    "flags", ["0", "5 --format json", "5 --serve", "5 --candidates"]
)
def test_flags_that_ask_for_other_output_are_refused(flags, capsys):
    with pytest.raises(SystemExit, match="2"):
        detect.main(["--to-label", *flags.split()])
    assert "--to-label" in capsys.readouterr().err
