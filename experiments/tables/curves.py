"""Draws runs' learning curves from their metrics.json (needs matplotlib)."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from support import UserError
from support.system.command import Parser, command

PANELS = {
    "loss": "Training loss",
    "f1": "Dev F1",
    "domain_loss": "Domain loss",
    "discriminator_accuracy": "Discriminator's accuracy",
}


def history(run: Path) -> list[dict[str, Any]]:
    path = run / "metrics.json" if run.is_dir() else run
    try:
        epochs = json.loads(path.read_bytes())["history"]
        return [
            epoch | (epoch["dev"] if epoch["dev"]["gold"] else {}) for epoch in epochs
        ]
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"{path}: not a training run's record") from error


def draw(runs: Sequence[Path]) -> Any:
    from matplotlib.figure import Figure

    curves = {run: history(run) for run in runs}
    keys = [
        k for k in PANELS if any(k in e for epochs in curves.values() for e in epochs)
    ]
    if not keys:
        raise UserError("these runs have not finished an epoch")
    figure = Figure(figsize=(4 * len(keys), 3.2), layout="constrained")
    for axes, key in zip(
        figure.subplots(1, len(keys), squeeze=False)[0], keys, strict=True
    ):
        for i, (run, epochs) in enumerate(curves.items()):
            name = (run.parent if run.name == "metrics.json" else run).name
            if points := [
                (epoch["epoch"], epoch[key]) for epoch in epochs if key in epoch
            ]:
                label = name.removesuffix(".json")
                axes.plot(*zip(*points, strict=True), ".-", color=f"C{i}", label=label)
        axes.set(title=PANELS[key], xlabel="epoch")
        axes.xaxis.get_major_locator().set_params(integer=True)
    figure.axes[0].legend()
    return figure


def main() -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("runs", nargs="+", type=Path, help="folders, or their records")
    parser.add_argument("--out", type=Path, default=Path("curves.png"))
    flags = parser.parse_args()
    with command():
        draw(flags.runs).savefig(flags.out, dpi=90)
        print(f"wrote {flags.out}")


if __name__ == "__main__":
    main()
