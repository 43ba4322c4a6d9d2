"""data.read_conll beside the forgiving reader."""

import pytest
from cases import ROOT

from data import Sentence, read_conll, read_corpus
from support.datasets import splits
from support.datasets.corpora import is_conll, locate, published


@pytest.mark.parametrize(
    "name", ["iob1_conll2003.conll", "bom_crlf.conll", "bioes_tab.tsv", "bilou.conll"]
)
def test_read_conll_gives_what_the_forgiving_reader_gives(name):
    assert read_conll(path := ROOT / "tests/forms" / name) == read_corpus(path)


def test_a_named_corpus_goes_through_read_conll_unless_it_has_a_flag(file, monkeypatch):
    path = ROOT / file("Ada NNP B-NP B-PER\nran VBD B-VP O\n", "test")
    monkeypatch.setattr(splits, "locate", lambda name: {"test": [path]})
    monkeypatch.setattr(splits, "read_conll", lambda _: [Sentence(["plain"], [(0, 0)])])
    assert splits.load_test("conll03")[0].tokens == ["plain"]
    assert splits.load_test("conll03", columns=(1, 3))[0].spans == [(0, 0), (1, 1)]


@pytest.mark.parametrize("name", list(filter(is_conll, published())))
def test_both_readers_agree_on_the_named_test_sets(real_data, name):
    [path] = locate(name)["test"]
    assert read_conll(path) == splits.load_test(name, encoding="utf-8")
