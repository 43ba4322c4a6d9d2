"""Every experiment behind the tables: what is trained, and what it is scored on."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from bdry import BdryBot, Config, InputLayer
from experiments.baselines import neural
from support.inference.tagger import Tagger

ONE, THREE = (1,), (1, 2, 3)
CROSSNER = ("crossner/ai", "crossner/music", "crossner/politics")
TWEETS = ("wnut16", "wnut17")
ELSEWHERE = (*TWEETS, "wikigold", *CROSSNER)
OPTIONAL = ("ontonotes", "bbn", "wikiner")  # used only where the user has them
BERT = {"bert": "google-bert/bert-base-cased", "batch_size": 32, "average": 0.998}
SMALL = {"epochs": 50, "patience": 10}  # an epoch of tweets has only about 50 steps
SHORT = {"epochs": 4}  # as --adversarial, for the runs that stand beside it


@dataclass(frozen=True)
class Experiment:
    settings: dict[str, Any]
    tests: tuple[str, ...]
    seeds: tuple[int, ...] = THREE
    make: Callable[[Config, InputLayer], Tagger] = BdryBot
    start: str | None = None  # the experiment whose model, of the same seed, is --init
    method: str | None = None  # for a baseline that takes more than train.py's flags


def in_domain() -> dict[str, Experiment]:
    """BdryBot's tables 2 and 3."""
    corpora = {
        "conll03": ("conll03", "conllpp", *ELSEWHERE, "bbn"),
        "wnut17": ("wnut17",),
        "ontonotes": ("ontonotes", "bbn"),
        "wikiner": ("wikigold",),
    }
    plan = {"wnut16-paper": Experiment({"data": ["wnut16"]} | SMALL, ("wnut16",))}
    for corpus, tests in corpora.items():
        data = {"data": [corpus]} | (SMALL if corpus in TWEETS else {})
        bert = data | BERT | {"epochs": 4 if corpus in TWEETS else 2}
        plan |= {
            f"{corpus}-regex": Experiment(data, tests, ONE, method="regex"),
            f"{corpus}-shallow-crf": Experiment(data, tests, ONE, method="shallow_crf"),
            f"{corpus}-softmax": Experiment(data, tests, make=neural.bilstm_softmax),
            f"{corpus}-crf": Experiment(data, tests, make=neural.bilstm_crf),
            f"{corpus}-paper": Experiment(data, tests),
            f"{corpus}-bert-finetune": Experiment(
                bert, tests, ONE, neural.bert_finetune
            ),
            f"{corpus}-bert": Experiment(bert, tests, ONE),
        }
    for corpus in ("conll03", "wnut17", "wnut16"):
        paper = plan[f"{corpus}-paper"]
        compact = replace(paper, settings=paper.settings | {"recipe": "compact"})
        plan[f"{corpus}-compact"] = compact
        if corpus != "wnut16":
            toll = paper.settings | {"toll": True}
            plan[f"{corpus}-paper-toll"] = replace(paper, settings=toll)
            tagger = replace(compact, make=neural.bilstm_softmax)
            plan[f"{corpus}-compact-softmax"] = tagger
    for corpus in ("conll03", "wnut17"):
        roberta = plan[f"{corpus}-bert"].settings | {"bert": "FacebookAI/roberta-base"}
        plan[f"{corpus}-roberta"] = Experiment(roberta, (corpus,), ONE)
    return plan


def adaptation() -> dict[str, Experiment]:
    """From CoNLL-2003 with no target labels."""
    compact, paper = {"recipe": "compact"}, {"recipe": "paper", "hidden": 128}
    everywhere = ("conll03", "conllpp", "wnut16:dev", *ELSEWHERE)
    tweets = ("conll03", "wnut16:dev", *TWEETS)
    plan = {}
    for recipe, sizes in (("compact", compact), ("paper", paper)):
        source = f"source-{recipe}"
        plan[source] = Experiment(sizes | SHORT, everywhere)
        for target, tests in {"wnut16": tweets, "wikigold": ("wikigold",)}.items():
            adversarial = sizes | {"adversarial": True, "target": target}
            plan[f"adversarial-{recipe}-{target}"] = Experiment(adversarial, tests)
            adapt = {"recipe": recipe, "adapt": True, "target": target}
            plan[f"adapt-{recipe}-{target}"] = Experiment(adapt, tests, start=source)
    for alignment in ("literal", "balanced", "outside"):
        variant = plan["adversarial-compact-wnut16"].settings | {"alignment": alignment}
        plan[f"{alignment}-compact-wnut16"] = Experiment(variant, tweets)
    weak = plan["literal-compact-wnut16"].settings | {"domain_weight": 0.1}
    plan["literal-weak-compact-wnut16"] = Experiment(weak, tweets)
    for domain in CROSSNER:
        adapt = {"adapt": True, "target": f"{domain}:dev"}
        name = f"adapt-compact-{domain.replace('/', '-')}"
        plan[name] = Experiment(adapt, (domain,), start="source-compact")
    adapt = BERT | {"adapt": True, "target": "wnut16", "recipe": "paper"}
    plan["adapt-bert-wnut16"] = Experiment(adapt, tweets, ONE, start="conll03-bert")
    return plan


def transfer_baselines() -> dict[str, Experiment]:
    """The other rows of AT-Bdry's tables 3 and 4."""
    few_labels = {"batch_size": 32, "epochs": 30, "patience": 8}
    both_domains = {"batch_size": 128, "epochs": 12, "patience": 4}
    systems: dict[str, dict[str, Any]] = {
        "tje": {"settings": both_domains, "make": neural.TjeStyle},
        "init": {"settings": few_labels, "start": "source-paper"},
        "trant": {"settings": both_domains, "make": neural.TranTB},
        "cdma": {"settings": few_labels, "make": neural.cdma, "start": "conll03-crf"},
    }
    return {
        f"{method}-{target}": Experiment(tests=(target,), method=method, **options)
        for method, options in systems.items()
        for target in (*TWEETS, "wikigold")
        if target in TWEETS or method == "tje"  # WikiGold has no labels to train on
    }


def plan() -> dict[str, Experiment]:
    return adaptation() | in_domain() | transfer_baselines()
