"""AT-Bdry's figure 4: each domain's features, with and without the adversary."""

import argparse
import random
from pathlib import Path

import torch
from torch import Tensor

from bdry import BdryBot
from data import Sentence, group_by_length
from experiments.reproduce import trained
from support.datasets.splits import load_test
from support.inference.saved import load_model
from support.system.command import command

PANELS = {
    "source-compact": "Source only",
    "literal-weak-compact-wnut16": "The literal adversary, λ 0.1",
    "adversarial-compact-wnut16": "--adversarial",
}
DOMAINS = {
    "conll03:dev": ("CoNLL-2003", "#1f5fa8"),
    "wnut16:dev": ("WNUT16", "#e0701a"),
}
SENTENCES = 700  # of each domain


def features(model: BdryBot, sentences: list[Sentence]) -> Tensor:
    """Each sentence's mean encoder state, in no particular order."""
    means = []
    for group in group_by_length([len(s.tokens) for s in sentences], 128, 4096):
        batch = model.inputs.batch([sentences[i] for i in group])
        with torch.inference_mode():
            h = model.encode(batch)[1] * batch.mask[..., None]
        means.append(h.sum(1) / batch.lengths[:, None])
    return torch.cat(means)


def draw(runs: Path, path: Path) -> None:
    from matplotlib.figure import Figure
    from sklearn.manifold import TSNE

    samples = [random.Random(0).sample(load_test(name), SENTENCES) for name in DOMAINS]
    figure = Figure(figsize=(4 * len(PANELS), 4), layout="constrained")
    for axes, (name, title) in zip(
        figure.subplots(1, len(PANELS)), PANELS.items(), strict=True
    ):
        trained(name, 1, runs)
        model = load_model(runs / f"{name}-1", BdryBot)
        both = torch.cat([features(model, sample) for sample in samples])
        points = (
            TSNE(random_state=0).fit_transform(both.numpy()).reshape(2, SENTENCES, 2)
        )
        for domain, (label, colour) in zip(points, DOMAINS.values(), strict=True):
            axes.scatter(
                *domain.T, s=7, alpha=0.6, linewidths=0, color=colour, label=label
            )
        axes.set(title=title, xticks=[], yticks=[])
    figure.legend(
        *axes.get_legend_handles_labels(),
        loc="outside lower center",
        ncols=2,
        markerscale=3,
    )
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=Path, default=Path("runs"))
    runs = parser.parse_args().runs
    with command():
        draw(runs, Path(__file__).parent.parent / "docs" / "tsne.png")


if __name__ == "__main__":
    main()
