"""A new run's settings: the recipe, the starting model, the data's size, the flags."""

import pytest
from cases import ROOT, TINY, random_model, tiny_flags

from data import Sentence
from support.datasets.splits import Splits
from support.training import open_run
from support.training.report import departures
from support.training.resolve import new_settings
from train import load_model, main, save_model, train

MANY = [Sentence(["A", str(i)], [(0, 0)]) for i in range(10_000)]
FEW = MANY[:50]


def built(text, **flags):
    return new_settings(flags, Splits(text, text), Splits())


def test_tuning_is_gentle_where_the_dev_set_is_small():
    large, small = (built(text, init="bundled") for text in (MANY, FEW))
    assert (large.batch_size, large.learning_rate, large.keep_last) == (
        64,
        0.001,
        False,
    )
    assert (small.batch_size, small.learning_rate, small.keep_last) == (8, 0.0004, True)
    assert (small.vectors, small.hidden) == ("bundled", 96)
    assert built(FEW, init="bundled", batch_size=64).batch_size == 64


def test_patience_only_brings_back_the_choice_of_epoch():
    plain, patient = built(FEW, init="bundled"), built(FEW, init="bundled", patience=5)
    changed = {k for k, value in vars(plain).items() if value != vars(patient)[k]}
    assert changed == {"keep_last", "reject_worse"} and not patient.keep_last


def test_patience_is_refused_with_no_dev_set_to_choose_on(tmp_path):
    (few := tmp_path / "few.txt").write_text(TINY)
    cases = {"a folder": dict(data=few)}
    cases["--partial"] = dict(data="sample/news", partial=True)
    for advice, flags in cases.items():
        with pytest.raises(ValueError, match=f"--patience needs a dev set.*{advice}"):
            train(tmp_path / "run", init="bundled", patience=5, **flags)


def test_a_small_file_gets_small_batches_but_a_papers_corpus_does_not():
    sizes = [built(FEW, data=(name,)).batch_size for name in ("mine", "wnut17")]
    assert sizes == [8, 64]


def test_the_papers_model_keeps_the_papers_recipe_towards_a_target(tmp_path):
    flags = dict(data="sample/news", adversarial=True, target="sample/social")
    save_model(random_model(), tmp_path)
    settings = open_run(tmp_path / "run", init=tmp_path, **flags).settings
    assert (settings.recipe, settings.toll, settings.average) == ("paper", False, 0)
    assert "toll" not in departures(settings) and "average" not in departures(settings)
    bundled = open_run(tmp_path / "run", init="bundled", **flags).settings
    assert bundled.recipe == "compact"


@pytest.mark.slow
def test_tuning_honours_both_dropouts(tmp_path):
    flags = tiny_flags(tmp_path, init="bundled", epochs=1)
    usual = train(tmp_path / "usual", **flags)
    other = train(tmp_path / "run", **flags, dropout=0.3, word_dropout=0.2)
    model = load_model(tmp_path / "run")
    assert (model.dropout.p, model.inputs.config.word_dropout) == (0.3, 0.2)
    assert usual["settings"]["dropout"] == 0.25
    assert usual["history"][0]["loss"] != other["history"][0]["loss"]


def test_adapting_refuses_another_choice_of_sentences(tmp_path):
    flags = dict(adapt=True, init="bundled", target="sample/social")
    with pytest.raises(ValueError, match="leave sample_epoch out"):
        train(tmp_path, sample_epoch=lambda *_: FEW, **flags)


@pytest.mark.parametrize(
    "flags, refused, same",
    [
        ("--adapt --init bundled --target sample/social", "--epochs 9", "--epochs 20"),
        ("--init bundled", "--vectors glove.6B", "--vectors bundled"),
        ("--init bundled", "--hidden 64", "--hidden 96"),
        ("", "--rounds 2", "--rounds 3"),
        ("", "--alignment literal", "--alignment both"),
        ("", "--domain-weight 0.1", "--domain-weight 1"),
        ("", "--bert-learning-rate 0.1", "--bert-learning-rate 3e-5"),
        ("--vectors none", "--pretrained-words 5", "--pretrained-words 200000"),
        ("--vectors bundled", "--no-freeze-vectors", "--freeze-vectors"),
    ],
)
def test_a_flag_without_effect_is_refused_unless_it_repeats_the_value_in_force(
    flags, refused, same, tmp_path, capsys, monkeypatch
):
    monkeypatch.setattr("train.run_training", lambda *_: exit("it would train"))
    common = ["--data", "sample/news:dev", "--out", str(tmp_path), *flags.split()]
    with pytest.raises(SystemExit, match="^1$"):
        main([*common, *refused.split()])
    name = refused.split()[0].replace("--no-", "--")
    assert f"error: {name} " in capsys.readouterr().err
    with pytest.raises(SystemExit, match="it would train"):
        main([*common, *same.split()])


def test_a_size_given_when_a_tuning_run_resumes_is_refused(tmp_path):
    flags = dict(init=ROOT / "tests/format2", data="sample/news:dev", partial=False)
    train(tmp_path, **flags, epochs=1)
    with pytest.raises(ValueError, match="was trained with --hidden"):
        train(tmp_path, resume=True, hidden=64)
    assert train(tmp_path, resume=True, hidden=load_model(tmp_path).config.hidden)


@pytest.mark.parametrize(
    "flags, cause",
    [
        (dict(init="nowhere"), "no model here"),
        (dict(init="bundled", hidden=7), "--hidden is fixed"),
        (dict(rounds=4), "--rounds has no effect"),
        (dict(precision="float16"), "--precision must be"),
    ],
)
def test_a_wrong_flag_is_refused_before_the_data_is_looked_for(tmp_path, flags, cause):
    with pytest.raises(ValueError, match=cause):
        train(tmp_path, data="absent.txt", **flags)


def test_the_default_folder_names_the_recipe_that_is_used(tmp_path):
    save_model(random_model(), tmp_path)
    flags = dict(data="sample/news", adversarial=True, target="sample/social")
    run = open_run(None, init=tmp_path, **flags)
    assert run.folder.name == "news-paper-adversarial-social"


@pytest.mark.parametrize(
    "flags, cause",
    [
        ({"patience": 5}, "--patience has no effect"),
        ({"epochs": 2}, "has run 3 epochs"),
    ],
)
def test_resuming_refuses_what_it_cannot_do_and_keeps_the_record(
    tmp_path, flags, cause
):
    train(out := tmp_path / "run", **tiny_flags(tmp_path))
    record = (out / "metrics.json").read_bytes()
    with pytest.raises(ValueError, match=cause):
        train(out, resume=True, **flags)
    assert (out / "metrics.json").read_bytes() == record
