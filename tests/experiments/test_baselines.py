import itertools
import re

import pytest
import torch
from cases import corpora, random_model, sentences, tiny_corpus, tiny_flags
from hypothesis import given
from hypothesis import strategies as st

from data import Sentence, tags_to_spans
from experiments.baselines import neural
from experiments.baselines.chain import TAGS, Chain, bioes
from experiments.baselines.shallow import ShallowCrf, capitalised_runs
from support.datasets.splits import load_splits
from support.models.tagger import predict
from train import load_model, train

SYSTEMS = {
    "softmax": neural.bilstm_softmax,
    "crf": neural.bilstm_crf,
    "cdma": neural.cdma,
    "trant": neural.TranTB,
    "tje": neural.TjeStyle,
}


@given(st.lists(sentences(longest=4), min_size=1, max_size=3), st.integers(0, 999))
def test_the_crf_equals_enumeration(corpus, seed):
    batch, chain = random_model(seed).inputs.batch(corpus), Chain(learned=True)
    torch.nn.init.normal_(chain.transitions)
    scores = torch.randn(*batch.words.shape, len(TAGS))
    losses, found = chain.losses(scores, batch), chain.decode(scores, batch)
    for i, sentence in enumerate(corpus):
        totals = {}
        for path in itertools.product(range(len(TAGS)), repeat=len(sentence.tokens)):
            if re.fullmatch("(O|S|BI*E)*", tags := "".join(TAGS[t] for t in path)):
                moves = [
                    chain.transitions[m] for m in itertools.pairwise([0, *path, 0])
                ]
                totals[tags] = sum(moves) + sum(
                    scores[i, n, t] for n, t in enumerate(path)
                )
        loss = torch.stack(list(totals.values())).logsumexp(0) - totals[bioes(sentence)]
        assert losses[i].item() == pytest.approx(loss.item(), abs=1e-4)
        assert [m[:2] for m in found[i]] == tags_to_spans(max(totals, key=totals.get))


@pytest.mark.parametrize("name", ["crf", "tje"])
@given(corpus=corpora)
def test_a_baseline_gives_a_sentence_the_same_in_any_batch(name, corpus):
    model = random_model(make=SYSTEMS[name])
    assert predict(model, corpus) == [predict(model, [s])[0] for s in corpus]


@pytest.mark.parametrize("name", SYSTEMS)
@pytest.mark.slow
def test_a_baseline_memorises_a_tiny_corpus(name, tmp_path):
    changes = dict(dropout=0, learning_rate=0.01, epochs=40, keep_last=True, hidden=16)
    settings = tiny_flags(tmp_path, encoder_layers=1, average=0, **changes)
    text = load_splits(settings["data"]).train
    if name in ("trant", "tje"):
        text += [neural.TargetSentence(s.tokens, s.spans) for s in text]
    make = SYSTEMS[name]
    train(tmp_path / "run", make=make, sample_epoch=lambda *_: text, **settings)
    found = predict(load_model(tmp_path / "run", make), text)
    assert [[m[:2] for m in row] for row in found] == [s.spans for s in text]


def test_regex_finds_runs_of_capitalised_words():
    assert capitalised_runs(Sentence(["The", "Bank", "of", "X"])) == [(0, 1), (3, 3)]


def test_shallow_crf_memorises_a_tiny_corpus(tmp_path):
    pytest.importorskip("pycrfsuite")
    text = load_splits([str(tiny_corpus(tmp_path))]).train
    crf = ShallowCrf(text, tmp_path / "crf")
    assert [crf(s) for s in text] == [s.spans for s in text]
