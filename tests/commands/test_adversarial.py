"""AT-Bdry through `train`: the target, and an adversary of one's own."""

from functools import partial

import pytest
from cases import ROOT, tiny_flags, weights
from torch import nn

from at_bdry import Adversary, LiteralAdversary, domain_loss
from bdry import BdryBot
from data import Sentence
from support.datasets.splits import load_target
from support.training import open_run
from support.training.report import departures
from support.training.resolve import recipe_settings
from train import train


@pytest.mark.slow
@pytest.mark.parametrize("method", ["adversarial", "adapt"])
def test_scrambling_the_targets_labels_leaves_the_weights_identical(method, tmp_path):
    for name, text in dict(
        a="[Zork] beat Quux zork", b="Zork [beat Quux] zork"
    ).items():
        (target := tmp_path / f"target-{name}").mkdir()
        for part in ("train", "dev", "test"):
            (target / f"{part}.txt").write_text(text)
        rounds = {"rounds": 2} if method == "adapt" else {}
        settings = tiny_flags(tmp_path, **{method: True}, target=str(target), **rounds)
        record = train(tmp_path / name, **settings)
        assert record["scores"]["target"]["gold"] == 1
        assert "mentions_per_100_target_tokens" in record["history"][0]
    assert weights(tmp_path / "a") == weights(tmp_path / "b")
    if method == "adversarial":
        assert '"zork"' in (tmp_path / "a/model.json").read_text()


@pytest.mark.parametrize("content", ["", "\n \n"])
def test_an_empty_target_is_refused(tmp_path, content):
    (path := tmp_path / "target.txt").write_text(content)
    with pytest.raises(ValueError, match="target is empty"):
        train(
            tmp_path / "run", **tiny_flags(tmp_path, adversarial=True, target=str(path))
        )


@pytest.mark.parametrize(
    "content",
    [
        "Ada's here!\n\nso am I\n",
        "Ada B-PER\n's O\nhere O\n! O\n\nso O\nam O\nI O\n",
        '{"text": "Ada\'s here!"}\n{"text": "so am I"}\n',
    ],
)
def test_a_target_is_its_tokens_whether_labelled_or_plain(tmp_path, content):
    (path := tmp_path / "target").write_text(content)
    expected = [Sentence(["Ada", "'s", "here", "!"]), Sentence(["so", "am", "I"])]
    assert load_target(str(path)).train == expected


def test_training_follows_the_targets_mentions_from_its_second_epoch(
    tmp_path, monkeypatch
):
    states, report = [], Adversary.report
    monkeypatch.setattr(
        "train.predict", lambda model, text: [[(0, 0, 1.0)]] * len(text)
    )
    monkeypatch.setattr(
        Adversary,
        "report",
        lambda self: states.append((self.importance, self.target)) or report(self),
    )
    target = str(tmp_path / "corpus")
    train(
        tmp_path / "run",
        **tiny_flags(tmp_path, adversarial=True, target=target, epochs=2),
    )
    (even, before), (shares, hidden) = states
    assert even == [1] * 5 and not any(s.spans for s in before)
    assert shares[1] > 1 > shares[0] and [s.spans for s in hidden] == [[(0, 0)]] * 6


def test_only_the_papers_model_is_called_published():
    paper = dict(
        adversarial=True, target="sample/social", alignment="literal", recipe="paper"
    )
    assert departures(recipe_settings(**paper)) == "AT-Bdry as published"
    for init in ("bundled", str(ROOT / "tests/format1")):
        run = open_run(ROOT / "unused", None, **paper, data="sample/news", init=init)
        assert "unlike the paper" in departures(run.settings)


def test_the_adversary_is_at_work_towards_edited_text_too():
    flags = dict(data="sample/news", adversarial=True, target="sample/news:test")
    assert open_run(ROOT / "unused", **flags).settings.domain_weight == 1


class Words(nn.Linear):
    """A discriminator of single words."""

    def forward(self, h, mask):
        return super().forward(h[mask]).squeeze(-1)


def judging_words(kind):
    class OfWords(kind):
        judges_words = True

        def __init__(self, width, target, weight):
            super().__init__(width, target, weight)
            self.discriminator = Words(width, 1)

    return OfWords


class OfFirstWords(LiteralAdversary):
    def judge(self, source, h_source, target, h_target):
        s, t = (self.discriminator.mlp(h[:, 0]) for h in (h_source, h_target))
        return domain_loss(s, t)


@pytest.fixture
def flags(tmp_path):
    return tiny_flags(tmp_path, adversarial=True, target="sample/social", epochs=2)


@pytest.mark.slow
@pytest.mark.parametrize(
    "kind, discriminator",
    [
        (LiteralAdversary, "Discriminator"),
        (OfFirstWords, "Discriminator"),
        (judging_words(LiteralAdversary), "Words"),
        (judging_words(Adversary), "Words"),
    ],
)
def test_an_adversary_of_ones_own_trains_and_only_it_resumes(
    tmp_path, flags, kind, discriminator
):
    record = train(out := tmp_path / "run", make_adversary=kind, **flags)
    assert record["adversary"].endswith(f".{kind.__name__}")
    assert record["discriminator"].endswith(f".{discriminator}")
    ours = issubclass(kind, Adversary)
    assert record["settings"]["alignment"] == ("both" if ours else "literal")
    assert all(epoch["domain_loss"] > 0 for epoch in record["history"])
    with pytest.raises(
        ValueError, match=f"{kind.__name__}.*not with at_bdry.Adversary"
    ):
        train(out, resume=True)
    assert len(train(out, resume=True, epochs=3, make_adversary=kind)["history"]) == 3


def test_an_adversary_or_an_alignment_that_would_be_ignored_is_refused(tmp_path, flags):
    with pytest.raises(ValueError, match="needs adversarial=True"):
        train(tmp_path / "a", make_adversary=Adversary, **tiny_flags(tmp_path))
    with pytest.raises(ValueError, match="alignment has no effect"):
        train(tmp_path / "a", make_adversary=OfFirstWords, alignment="both", **flags)


def test_each_epoch_shows_the_targets_dev_set_but_for_what_the_source_trains_on(
    tmp_path, flags, caplog
):
    (target := tmp_path / "target").mkdir()
    (target / "train.txt").write_text("zork beat quux\n")
    (target / "dev.txt").write_text("[zork] left [quux]\nwe saw [Ada] in [Japan]\n")
    caplog.set_level("INFO", "bdrybot")
    record = train(tmp_path / "run", **flags | {"target": target})
    assert [epoch["target_dev"]["gold"] for epoch in record["history"]] == [2, 2]
    start = next(i for i, line in enumerate(caplog.messages) if "  epoch  " in line)
    header, *rows = caplog.messages[start : start + 3]
    columns = "epoch loss dev F1 target dev F1 discriminator accuracy seconds"
    assert header.split() == columns.split() and len(header) <= 100
    for row, epoch in zip(rows, record["history"], strict=True):
        assert len(row) == len(header)
        assert row.split()[3] == f"{100 * epoch['target_dev']['f1']:.2f}"
    assert "corpus train: 6 sentences" in caplog.text


def test_a_loss_that_the_adversary_would_never_call_is_refused(tmp_path, flags):
    class Doubled(BdryBot):
        def loss(self, batch):
            return 2 * super().loss(batch)

    with pytest.raises(ValueError, match="Doubled overrides `loss`.*`tag_loss`"):
        train(tmp_path / "run", make=Doubled, **flags)


def halved(width, target, weight):
    return Adversary(width, target, weight / 2)


@pytest.mark.slow
@pytest.mark.parametrize(
    "make, has",
    [
        (partial(Adversary, alignment="literal"), ("literal", 1)),
        (halved, ("both", 0.5)),
    ],
)
def test_the_record_has_what_the_adversary_has_and_resuming_needs_the_same(
    tmp_path, flags, make, has
):
    train(out := tmp_path / "run", make_adversary=make, **flags)
    with pytest.raises(ValueError, match="with the same make_adversary="):
        train(out, resume=True, epochs=3, make_adversary=Adversary)
    for epochs, again in {3: make, 4: None}.items():
        record = train(out, resume=True, epochs=epochs, make_adversary=again)
        settings = record["settings"]
        assert (settings["alignment"], settings["domain_weight"]) == has
        assert record["history"][-1]["lambda"] == pytest.approx(has[1], abs=0.01)


def test_an_adversary_is_refused_before_adapt_trains_anything(tmp_path):
    flags = tiny_flags(tmp_path, adapt=True, target="sample/social")
    with pytest.raises(ValueError, match="needs adversarial=True"):
        train(tmp_path / "run", make_adversary=Adversary, **flags)
    assert not (tmp_path / "run").exists()
