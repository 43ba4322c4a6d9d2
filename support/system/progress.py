"""A progress bar on standard error.

On a terminal it is redrawn in place. Otherwise a line is logged every 20 seconds.
"""

import logging
import sys
import time

log = logging.getLogger("bdrybot")


class Progress:
    def __init__(
        self, label: str, total: float, unit: str, logged: bool = True
    ) -> None:
        """With logged=False, progress is shown only on a terminal."""
        self.logged = logged
        self.label = label
        self.total = total
        self.unit = unit
        self.done = 0.0
        self.began = self.shown = time.monotonic()
        self.redraw = sys.stderr.isatty() and log.isEnabledFor(logging.INFO)

    @property
    def seconds(self) -> float:
        return max(time.monotonic() - self.began, 1e-9)

    def advance(self, amount: float) -> None:
        self.done += amount
        if time.monotonic() - self.shown < (0.2 if self.redraw else 20):
            return
        self.shown = time.monotonic()
        rate = self.done / self.seconds
        bar = "#" * int(20 * min(self.done / self.total, 1)) if self.total else ""
        line = f"{self.label} [{bar:<20}] {rate:,.0f} {self.unit}/s"
        if self.total and rate:
            minutes, seconds = divmod(round(max(self.total - self.done, 0) / rate), 60)
            line += f", {minutes}:{seconds:02} left"
        if self.redraw:
            print(f"\r{line}\033[K", end="", file=sys.stderr, flush=True)
        elif self.logged:
            log.info(line)

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *error: object) -> None:
        if self.redraw:
            print("\r\033[K", end="", file=sys.stderr, flush=True)
