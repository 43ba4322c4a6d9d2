"""What surrounds the training loop. These are the parts that train.py calls."""

from support.training.flags import parse_flags
from support.training.optimiser import Optimiser
from support.training.report import describe, final_score, finish
from support.training.run import Run
from support.training.settings import Settings
from support.training.stages import Lessons, Make, stages, starting_model

__all__ = [
    "Lessons",
    "Make",
    "Optimiser",
    "Run",
    "Settings",
    "describe",
    "final_score",
    "finish",
    "parse_flags",
    "stages",
    "starting_model",
]
