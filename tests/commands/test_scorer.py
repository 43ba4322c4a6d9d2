"""metrics.py as a command."""

import json
import subprocess
import sys

import pytest
from cases import ROOT

import metrics


@pytest.mark.parametrize(
    "predicted, message",
    [
        (
            "Ada B\nran O\n\nin O\nParis B\n",
            "sentence 2 .* token 2: found 'Paris' .* 'Rome'",
        ),
        ("Ada B\nran O\n", "sentence 2 .* token 1: found the end of the file"),
    ],
)
def test_tokens_that_do_not_line_up_are_pointed_out(
    tmp_path, capsys, predicted, message
):
    (tmp_path / "gold").write_text("Ada B\nran O\n\nin O\nRome B\n")
    (tmp_path / "found").write_text(predicted)
    with pytest.raises(SystemExit, match="1"):
        metrics.main([str(tmp_path / "gold"), str(tmp_path / "found")])
    pytest.LineMatcher(capsys.readouterr().err.splitlines()).re_match_lines(
        [f".*{message}"]
    )


def test_a_system_may_split_the_text_in_its_own_way(tmp_path, capsys):
    (gold := tmp_path / "gold").write_text("Ada B\n's O\n\nNew-York B\nRome-born O\n")
    (found := tmp_path / "found").write_text(
        "Ada B\n' O\ns O\nNew B\n- I\nYork I\n\nRome B\n-born O\n"
    )
    metrics.main([str(gold), str(found)])
    assert "2 correct, 3 found, 2 gold" in capsys.readouterr().out


def marked(text, *spans):
    return json.dumps({"text": text, "label": spans})


@pytest.mark.parametrize(
    "gold, predicted, counts",
    [
        ("to [Oslo]", marked("to Oslo", [4, 6], [3, 5], [3, 6]), (0, 3)),
        ("to [Oslo]", marked("to Oslo", [2, 7], [3, 7], [2, 3]), (1, 2)),
        ("a [b c] d", marked("a b c d", [0, 3], [2, 5], [4, 7]), (1, 3)),
        ("a [b c] d", "[a [b c]] d", (1, 2)),
        (
            "a [b] c",
            '{"tokens": ["a", "b", "c"], "spans": [[0,1], [1,2], [1,1]]}',
            (1, 3),
        ),
        ("[Acme Inc.] won", marked("Acme Inc. won", [0, 8], [0, 9]), (1, 2)),
        ("Zoë B\nran O", marked("Zoe\u0308 r\u00adan", [0, 4]), (1, 1)),
        ("\u200e B\nAda I\nran O", marked("Ada\u200b ran", [0, 3]), (1, 1)),
        ("M B\n& I\nS I\nwon O", marked("> M&amp;S won 🎉", [2, 9]), (1, 1)),
    ],
    ids=range(9),
)
def test_every_distinct_predicted_span_counts(
    tmp_path, capsys, gold, predicted, counts
):
    (tmp_path / "gold").write_text(gold, "utf-8")
    (tmp_path / "found").write_text(predicted, "utf-8")
    metrics.main([str(tmp_path / "gold"), str(tmp_path / "found"), "--json"])
    result = json.loads(capsys.readouterr().out)
    assert (result["correct"], result["found"]) == counts


def test_the_predictions_may_have_a_form_of_their_own(tmp_path, capsys):
    (gold := tmp_path / "gold").write_text("Ada B\nran O\n")
    (found := tmp_path / "found").write_text("Ada ran\n")
    metrics.main([str(gold), str(found), "--predicted-as", "brackets"])
    assert "0 correct, 0 found, 1 gold" in capsys.readouterr().out


def test_a_file_with_gold_and_predicted_columns_can_be_scored(tmp_path, capsys):
    (path := tmp_path / "both").write_text("Ada B-X B-X\nin O O\nRome B-X O\n")
    flags = ["--columns", "1,2", "--predicted-columns", "1,3", "--json"]
    metrics.main([str(path), str(path), *flags])
    assert json.loads(capsys.readouterr().out)["recall"] == 0.5


@pytest.mark.parametrize(
    "team, counts", [("uh_ritual", (448, 617)), ("arcada", (535, 787))]
)
def test_shared_task_entries_get_seqevals_counts(real_data, capsys, team, counts):
    metrics.main(["wnut17", str(real_data / f"oracles/wnut17-{team}.txt"), "--json"])
    result = json.loads(capsys.readouterr().out)
    assert (result["correct"], result["found"], result["gold"]) == (*counts, 1079)


def test_the_scorer_imports_no_torch():
    gold = "support/sample/news/dev.txt"
    code = f"import metrics, sys; metrics.main([{gold!r}] * 2); print(*sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT).split()
    assert b"100.00" in printed and b"torch" not in printed


def test_a_prediction_of_a_nested_gold_span_counts_neither_way(file, capsys):
    text = "She joined the Bank of Ireland in Cork."
    gold = file(json.dumps({"text": text, "label": [[15, 30], [23, 30]]}), "gold")
    spans = [[15, 30], [23, 30], [15, 19]]
    ours = file(json.dumps({"text": text, "label": spans}), "ours")
    metrics.main([gold, ours, "--json"])
    score = json.loads(capsys.readouterr().out)
    assert (score["correct"], score["found"], score["gold"]) == (1, 2, 1)


def test_copies_do_not_narrow_the_interval_or_lower_the_p_value(file, capsys):
    results = []
    for times in (1, 25):
        gold = file("[Ada] ran\n[Bo] sat\n[Cy] hid\n" * times, "gold")
        ours = file("[Ada] ran\n[Bo] sat\nCy [hid]\n" * times, "ours")
        metrics.main([gold, ours, "--against", gold, "--json"])
        results.append(json.loads(capsys.readouterr().out))
    once, often = results
    assert (once["f1_95"], once["p_value"]) == (often["f1_95"], often["p_value"])
    assert often["gold"] == 75
