"""Draws docs/lower-case.png from the result files (needs matplotlib)."""

import numpy as np
from matplotlib.figure import Figure

from experiments.records import RESULTS
from experiments.tables.scores import results
from experiments.tables.trials import ARMS, TARGETS


def main() -> None:
    figure = Figure(figsize=(8, 3.4), layout="constrained")
    panels = figure.subplots(1, len(TARGETS), sharey=True)
    for axes, (names, target) in zip(panels, TARGETS.items(), strict=True):
        for arm, title in ARMS.items():
            runs = [result["history"] for result in results(f"lower-{names}-{arm}")]
            f1s = 100 * np.array(
                [[epoch["dev"]["f1"] for epoch in run] for run in runs]
            )
            epochs = 1 + np.arange(f1s.shape[1])
            axes.plot(epochs, f1s.mean(0), ".-", label=title.replace("`", ""))
            axes.fill_between(epochs, f1s.min(0), f1s.max(0), alpha=0.15)
        axes.set(title=target, xlabel="epoch")
    panels[0].set(ylabel="F1 on the target")
    panels[0].legend()
    figure.savefig(RESULTS.parents[1] / "docs/lower-case.png", dpi=90)


if __name__ == "__main__":
    main()
