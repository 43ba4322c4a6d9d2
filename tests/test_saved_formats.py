"""A model of each released format must open, whole, in every later release."""

import pytest
from cases import ROOT, WORDS

from detect import Detector


def test_a_model_of_format_1_gives_the_answers_it_gave_when_saved():
    [found] = Detector.load(ROOT / "tests/format1").score_tokens([WORDS])
    assert [m[:2] for m in found] == [(0, 0), (1, 8), (9, 9)]
    assert [m[2] for m in found] == pytest.approx([0.2621, 0.1322, 0.5765], abs=2e-4)
