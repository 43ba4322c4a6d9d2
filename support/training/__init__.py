"""What surrounds the training loop: settings, flags, the optimiser and the run."""

from support.training.optimiser import Optimiser
from support.training.run import Run
from support.training.settings import Settings
from support.training.stages import Lessons, Make

__all__ = ["Lessons", "Make", "Optimiser", "Run", "Settings"]
