"""The bundled model's two forward passes are each other's oracle."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

import numpy as np
import pytest
import torch
from cases import ROOT, WORDS, sentences
from hypothesis import given
from hypothesis import strategies as st

from bdry import BdryBot, Config, InputLayer
from data import Vocabulary
from detect import Detector
from experiments.bundle.__main__ import quantised
from support.datasets.splits import load_test
from support.models import forward

ADA = "Ada Lovelace lived in London."
words = st.sampled_from([*WORDS, "adamet", "of-the", ""]) | st.text(max_size=25)


def random_pass(seed, layers):
    torch.manual_seed(seed)
    config = Config(4, layers, 0, char_filters=8, char_width=3, toll=True)
    vocabulary = dict(words=["ada", "##met", "the", "of", "-"], chars=list("AaBdemt."))
    vocabulary |= dict(tuned=0, pieces=True)
    vectors = torch.cat([torch.zeros(1, 5), torch.randn(5, 5)])
    model = BdryBot(config, InputLayer(config, Vocabulary(**vocabulary), vectors))
    for weight in model.parameters():
        torch.nn.init.normal_(weight, std=0.8)
    arrays = quantised({name: t.numpy() for name, t in model.state_dict().items()})
    description = dict(config=asdict(config), vocabulary=vocabulary, bert=False)
    return forward.NumpyBdryBot(description, arrays)


@given(
    st.builds(random_pass, st.integers(0, 10_000), st.integers(1, 3)),
    st.lists(sentences(words, longest=20), min_size=1, max_size=4),
)
def test_both_passes_give_the_same_probabilities(fast, corpus):
    model = Detector(fast).model
    expected = model(model.inputs.batch(corpus)).exp().detach().numpy()
    for _ in ("new words", "cached words"):
        p = np.exp(fast(corpus))
        assert p == pytest.approx(expected, abs=3e-3)


@pytest.mark.parametrize("corpus", ["conll03", "wikigold", "wnut17"])
def test_no_more_than_a_mention_differs_on_real_text(real_data, corpus):
    detector, rows = Detector.load(), [s.tokens for s in load_test(corpus)[::5]]
    fast = detector.detect_tokens(rows)
    slow = Detector(detector.model).detect_tokens(rows)
    assert sum(map(len, fast)) > 100
    assert sum(len({*a} ^ {*b}) for a, b in zip(fast, slow, strict=True)) <= 1


def test_the_whole_api_and_the_command_import_no_torch():
    code = f"""
import pickle, sys, detect, support.detection.server
detector = detect.Detector.load(threshold=0.1, known=["Ada"])
detector = pickle.loads(pickle.dumps(detector))
assert detector.detect({ADA!r}) and detector.candidates({ADA!r}, markup="html")
assert detector.heat_map({ADA!r}).svg() and detector.detect_tokens([["Oslo"] * 300])
detect.main(["--text", {ADA!r}, "--format", "conll"])
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)


def test_edits_to_the_model_take_effect_and_are_pickled():
    detector = Detector.load()
    before = detector.detect(ADA)
    assert isinstance(detector.model, BdryBot) and detector.detect(ADA) == before
    torch.nn.init.zeros_(detector.model.pointer.v)
    after = detector.detect(ADA)
    assert pickle.loads(pickle.dumps(detector)).detect(ADA) == after != before
    assert Detector.load().detect(ADA) == before


def test_the_cache_of_words_is_bounded_and_safe_under_threads(monkeypatch):
    monkeypatch.setattr(forward, "CACHED_WORDS", 20)
    detector = Detector.load()
    texts = [f"We met Ada{i} Lovelace in Oslo on day {i}." for i in range(100)]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(detector.detect, texts))
    assert found == Detector.load().detect_together(texts)
    assert len(detector.numpy_model.cache) <= 20


def test_a_floating_point_flag_raises_nothing(monkeypatch):
    detector, matmul = Detector.load(), np.matmul
    monkeypatch.setattr(np, "matmul", lambda *a: (np.ones(1) / 0, matmul(*a))[1])
    with np.errstate(all="raise"):
        assert detector.detect(ADA)


@pytest.mark.slow
def test_a_thread_that_outlives_the_main_one_detects_on_either_pass():
    code = """
import threading, torch, detect
torch.set_num_threads(2)
def work(detector):
    threading.main_thread().join()
    print(len(detector.detect("In Oslo.")))
    print(len(detect.Detector(detector.model).detect("In Oslo.")))
threading.Thread(target=work, args=[detect.Detector.load()]).start()
"""
    assert (
        subprocess.check_output([sys.executable, "-c", code], cwd=ROOT).split()
        == [b"1"] * 2
    )
