"""Everything that train.py needs around its training loop.

A run is one training of one model, with a folder of its own. Its record is the file
metrics.json in that folder. A run answers five questions, in order:

What is read?                          datasets/splits.py, with the readers
What is scored, and never trained on?  datasets/splits.py
What are the settings?                 settings.py lists them, and resolve.py sets them
Which model is kept?                   `fit` in train.py decides, and run.py saves it
What is reported?                      report.py
"""

from support.datasets.splits import load_splits
from support.models.saved import load_model, save_model
from support.models.tagger import Make, MakeAdversary, Tagger, copy_of, predict
from support.system.command import showing_progress
from support.system.files import locked
from support.system.machine import autocast
from support.system.progress import Progress
from support.training.checkpoint import Snapshot, load_weights, weights_of
from support.training.flags import run_command
from support.training.inputs import new_model
from support.training.run import Run
from support.training.settings import Settings
from support.training.start import (
    adversary_of,
    finish,
    open_run,
    source_run,
    starting_model,
)

__all__ = [
    "Make",
    "MakeAdversary",
    "Progress",
    "Run",
    "Settings",
    "Snapshot",
    "Tagger",
    "adversary_of",
    "autocast",
    "copy_of",
    "finish",
    "load_model",
    "load_splits",
    "load_weights",
    "locked",
    "new_model",
    "open_run",
    "predict",
    "run_command",
    "save_model",
    "showing_progress",
    "source_run",
    "starting_model",
    "weights_of",
]
