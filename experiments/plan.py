"""Every experiment behind the tables: what is trained, and what it is scored on."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from bdry import BdryBot, Config, InputLayer
from experiments.baselines import neural
from support.tagger import Tagger

ONE, THREE = (1,), (1, 2, 3)
CROSSNER = ("crossner/ai", "crossner/music", "crossner/politics")
TWEETS = ("wnut16", "wnut17")
ELSEWHERE = (*TWEETS, "wikigold", *CROSSNER)
OPTIONAL = ("ontonotes", "bbn", "wikiner")  # used only where the user has them
BERT = {"bert": "google-bert/bert-base-cased", "epochs": 4, "batch_size": 16}
SHORT = {"epochs": 4}  # as --adversarial, for the runs that stand beside it


@dataclass(frozen=True)
class Experiment:
    settings: dict[str, Any]
    tests: tuple[str, ...]
    seeds: tuple[int, ...] = ONE
    make: Callable[[Config, InputLayer], Tagger] = BdryBot
    start: str | None = None  # the experiment whose model, of the same seed, is --init
    method: str | None = None  # for a baseline that takes more than train.py's flags


def in_domain() -> dict[str, Experiment]:
    """BdryBot's tables 2 and 3."""
    corpora = {
        "conll03": ("conll03", *ELSEWHERE, "bbn"),
        "wnut17": ("wnut17",),
        "ontonotes": ("ontonotes", "bbn"),
        "wikiner": ("wikigold",),
    }
    plan = {"wnut16-paper": Experiment({"data": ["wnut16"]}, ("wnut16",), THREE)}
    for corpus, tests in corpora.items():
        data, seeds = {"data": [corpus]}, THREE if corpus in TWEETS else ONE
        plan |= {
            f"{corpus}-paper": Experiment(data, tests, seeds),
            f"{corpus}-regex": Experiment(data, tests, method="regex"),
            f"{corpus}-shallow-crf": Experiment(data, tests, method="shallow_crf"),
            f"{corpus}-softmax": Experiment(data, tests, seeds, neural.bilstm_softmax),
            f"{corpus}-crf": Experiment(data, tests, seeds, neural.bilstm_crf),
            f"{corpus}-bert-finetune": Experiment(
                data | BERT, tests, ONE, neural.bert_finetune
            ),
            f"{corpus}-bert": Experiment(data | BERT, tests),
        }
    return plan


def adaptation() -> dict[str, Experiment]:
    """From CoNLL-2003 with no target labels."""
    compact, paper = {"recipe": "compact"}, {"recipe": "paper", "hidden": 128}
    everywhere = ("conll03", "wnut16:dev", *ELSEWHERE)
    tweets = ("conll03", "wnut16:dev", *TWEETS)
    plan = {}
    for recipe, sizes, seeds in (("compact", compact, THREE), ("paper", paper, ONE)):
        source = f"source-{recipe}"
        plan[source] = Experiment(sizes | SHORT, everywhere, seeds)
        for target, tests in {"wnut16": tweets, "wikigold": ("wikigold",)}.items():
            adversarial = sizes | {"adversarial": True, "target": target}
            plan[f"adversarial-{recipe}-{target}"] = Experiment(
                adversarial, tests, seeds
            )
            adapt = {"recipe": recipe, "adapt": True, "target": target}
            plan[f"adapt-{recipe}-{target}"] = Experiment(
                adapt, tests, seeds, start=source
            )
    for alignment in ("literal", "balanced", "outside"):
        variant = plan["adversarial-compact-wnut16"].settings | {"alignment": alignment}
        plan[f"{alignment}-compact-wnut16"] = Experiment(variant, tweets)
    weak = plan["literal-compact-wnut16"].settings | {"domain_weight": 0.1}
    plan["literal-weak-compact-wnut16"] = Experiment(weak, tweets)
    for domain in CROSSNER:
        adapt = {"adapt": True, "target": f"{domain}:dev"}
        name = f"adapt-compact-{domain.replace('/', '-')}"
        plan[name] = Experiment(adapt, (domain,), THREE, start="source-compact")
    adapt = {"adapt": True, "target": "wnut16", "recipe": "paper", "batch_size": 16}
    plan["adapt-bert-wnut16"] = Experiment(adapt, tweets, start="conll03-bert")
    return plan


def transfer_baselines() -> dict[str, Experiment]:
    """The other rows of AT-Bdry's tables 3 and 4."""
    systems: dict[str, dict[str, Any]] = {
        "tje": {"make": neural.TjeStyle},
        "init": {"start": "conll03-paper"},
        "trant": {"make": neural.TranTB},
        "cdma": {"make": neural.cdma, "start": "conll03-crf"},
    }
    return {
        f"{method}-{target}": Experiment({}, (target,), method=method, **options)
        for method, options in systems.items()
        for target in (*TWEETS, "wikigold")
        if target in TWEETS or method == "tje"  # WikiGold has no labels to train on
    }


def plan() -> dict[str, Experiment]:
    return adaptation() | in_domain() | transfer_baselines()
