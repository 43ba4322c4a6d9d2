"""AT-Bdry's figure 4: each domain's features, with and without the adversary."""

import argparse
import random
from pathlib import Path

import torch
from torch import Tensor

from bdry import BdryBot
from data import Sentence, group_by_length
from experiments.reproduce.run import trained
from support.datasets.splits import load_target
from support.models.saved import load_model
from support.system.command import command

PANELS = {
    "source-compact": "Source only",
    "literal-weak-compact-wnut16": "The literal adversary, λ 0.1",
    "adversarial-compact-wnut16": "--adversarial",
}
COLOURS = "#1f5fa8", "#e0701a"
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


def draw(models: dict[str, str], domains: list[str], path: Path) -> None:
    from matplotlib.figure import Figure
    from sklearn.manifold import TSNE

    texts = [load_target(name).train for name in domains]
    samples = [random.Random(0).sample(t, min(len(t), SENTENCES)) for t in texts]
    figure = Figure(figsize=(4 * len(models), 4), layout="constrained")
    panels = figure.subplots(1, len(models), squeeze=False)[0]
    for axes, (folder, title) in zip(panels, models.items(), strict=True):
        model = load_model(folder, BdryBot)
        both = torch.cat([features(model, sample) for sample in samples]).numpy()
        points = TSNE(random_state=0, perplexity=min(30, len(both) // 3)).fit_transform(
            both
        )
        sides = points[: len(samples[0])], points[len(samples[0]) :]
        for side, name, colour in zip(sides, domains, COLOURS, strict=True):
            axes.scatter(
                *side.T, s=7, alpha=0.6, linewidths=0, color=colour, label=name
            )
        axes.set(title=title, xticks=[], yticks=[])
    legend = axes.get_legend_handles_labels()
    figure.legend(*legend, loc="outside lower center", ncols=2, markerscale=3)
    figure.savefig(path, dpi=90)
    print(f"wrote {path}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("models", nargs="*", help="folders, or bundled (default: those of the docs)")
    add(
        "--domains",
        nargs=2,
        default=["conll03:dev", "wnut16:dev"],
        help="any two texts",
    )
    add("--runs", type=Path, default=Path("runs"), help="for the default models")
    add("--out", type=Path, default=Path("tsne.png"))
    flags = parser.parse_args()
    with command():
        models = {folder: Path(folder).name for folder in flags.models}
        for name, title in () if models else PANELS.items():
            trained(name, 1, flags.runs)
            models[str(flags.runs / f"{name}-1")] = title
        draw(models, flags.domains, flags.out)


if __name__ == "__main__":
    main()
