import json
import shutil

import pytest
import torch
from cases import random_model, tiny_flags, tiny_transformer
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from data import Sentence, Vocabulary
from detect import Detector
from experiments.baselines.neural import bert_finetune
from support.models.bert import Bert, windows
from support.models.saved import save_model
from train import train

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", params=["bert", "roberta"])
def folder(request, tmp_path_factory):
    return tiny_transformer(request.param, tmp_path_factory.mktemp(request.param))


@given(st.integers(1, 300), st.integers(4, 40))
def test_each_piece_is_read_in_a_window_with_context_on_both_sides(count, size):
    begins, nearest = windows(count, size)
    for piece, window in enumerate(nearest):
        left, right = piece - begins[window], begins[window] + size - 1 - piece
        assert left >= min(piece, size // 4 - 1) and left >= 0
        assert right >= min(count - 1 - piece, size // 4 - 1) and right >= 0


def test_reading_rows_in_groups_changes_no_value_or_gradient(folder, monkeypatch):
    bert = Bert.pretrained(str(folder)).eval()
    corpus = [Sentence([word, "ran"]) for word in ("Lovelace", "A", "Babbage", "Bo")]
    batch, seen = Vocabulary([], [], 0).batch(corpus, torch.device("cpu")), []
    for most in (20, 1000):
        monkeypatch.setattr("support.models.bert.CPU_PIECES", most)
        vectors, table = bert(batch), bert.transformer.get_input_embeddings().weight
        seen.append((vectors, torch.autograd.grad(vectors[..., 0].sum(), table)))
    assert_close(*seen, atol=1e-4, rtol=1e-4)


def test_every_word_gets_one_vector_whatever_its_batch(folder):
    bert = Bert.pretrained(str(folder)).eval()
    corpus = [
        Sentence(["Ada", "\u200b", "", "ran"]),
        Sentence(["a", "long", "one"] * 20),
    ]

    def vectors(sentences):
        return bert(Vocabulary([], [], 0).batch(sentences, torch.device("cpu")))

    together = vectors(corpus)
    assert together.shape == (2, 60, 8)
    assert_close(together[0, :4], vectors(corpus[:1])[0])
    ids = bert.tokenizer(" Ada ran", return_tensors="pt")
    states = bert.transformer(**ids).last_hidden_state[0]
    second = ids.word_ids().index(1)
    assert_close(vectors([Sentence(["Ada", "ran"])])[0], states[[1, second]])


@pytest.mark.parametrize("method", ["adversarial", "adapt"])
def test_bert_is_fine_tuned_and_its_folder_stands_alone(folder, tmp_path, method):
    copy = shutil.copytree(folder, tmp_path / "bert")
    changes = {method: True, "target": str(tmp_path / "corpus"), "epochs": 1}
    changes |= {"rounds": 2} if method == "adapt" else {}
    train(tmp_path / "run", **tiny_flags(tmp_path, bert=str(copy), **changes))
    shutil.rmtree(copy)
    detector = Detector.load(tmp_path / "run")
    before, after = Bert.pretrained(str(folder)), detector.model.inputs.context
    moved = (next(before.parameters()) - next(after.parameters())).abs().max()
    assert 0 < moved < 1e-3  # at its own, far smaller, learning rate
    assert len(detector.heat_map("Ada ran " * 30).tokens) == 60


def test_the_fine_tuning_baseline_learns(folder, tmp_path):
    settings = tiny_flags(tmp_path, bert=str(folder), learning_rate=0.05)
    history = train(tmp_path / "run", make=bert_finetune, **settings)["history"]
    assert history[-1]["loss"] < history[0]["loss"]


def test_no_kernel_is_fetched_and_no_position_limit_means_full_windows(
    folder, monkeypatch
):
    auto, asked = pytest.importorskip("transformers").AutoModel, {}
    usual = auto.from_pretrained
    monkeypatch.setattr(
        auto, "from_pretrained", lambda *a, **k: asked.update(k) or usual(*a, **k)
    )
    bert = Bert.pretrained(str(folder))
    assert asked["use_kernels"] is False
    bert.transformer.config.max_position_embeddings = -1
    assert Bert(bert.transformer, bert.tokenizer).window == 510


def test_a_model_from_a_newer_transformers_is_not_called_damaged(folder, tmp_path):
    save_model(random_model(context=Bert.pretrained(str(folder))), tmp_path)
    before = torch.get_rng_state()
    Detector.load(tmp_path)
    assert torch.equal(torch.get_rng_state(), before)
    newer = {"model_type": "not-yet-known", "transformers_version": "99.0.0"}
    (tmp_path / "bert/config.json").write_text(json.dumps(newer))
    with pytest.raises(ValueError, match="saved with transformers 99.0.0.*upgrade"):
        Detector.load(tmp_path)
