import doctest
import re

import pytest
from cases import ROOT

from data import read_corpus

EXAMPLES = re.findall(
    r"```text\n(.*?)```", (ROOT / "docs/data.md").read_text("utf-8"), re.S
)


@pytest.mark.parametrize("path", ["docs/tutorial.md", "detect.py"])
def test_the_snippets_run_as_written(path):
    from detect import Detector

    text = (ROOT / path).read_text("utf-8").replace('\n"""', "\n\n")
    test = doctest.DocTestParser().get_doctest(
        text, {"Detector": Detector}, path, path, 0
    )
    failed, attempted = doctest.DocTestRunner().run(test)
    assert attempted and not failed


@pytest.mark.parametrize("example", EXAMPLES, ids=range(len(EXAMPLES)))
def test_each_form_in_the_manual_is_read(tmp_path, example):
    (tmp_path / "example").write_text(example)
    sentence = read_corpus(tmp_path / "example")[0]
    assert sentence.tokens[0] == "Ada"
    assert sentence.spans[0] == (0, int("Lovelace" in example))
