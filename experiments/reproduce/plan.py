"""Every experiment behind the tables: what is trained, and what it is scored on."""

from dataclasses import dataclass, replace
from typing import Any

from bdry import BdryBot
from experiments.baselines import neural
from experiments.reproduce.joined import JOINED
from support.models.tagger import Make

ONE, THREE, FIVE, TEN = (tuple(range(1, 1 + count)) for count in (1, 3, 5, 10))
CROSSNER = ("crossner/ai", "crossner/music", "crossner/politics")
TWEETS = ("wnut16", "wnut17")
ELSEWHERE = (*TWEETS, "wikigold", *CROSSNER)
OPTIONAL = ("ontonotes", "bbn", "wikiner")  # used only where the user has them
BERT = {"bert": "google-bert/bert-base-cased", "batch_size": 32, "average": 0.998}
ROBERTA = {"bert": "FacebookAI/roberta-base"}
COMPACT = {"recipe": "compact"}
TOLL = {"toll": True}
SMALL = {"epochs": 50, "patience": 10}  # an epoch of tweets has only about 50 steps
SHORT = {"epochs": 4}  # as --adversarial, for the runs that stand beside it
ALL_MARKED = {"partial": False}  # a name that the labels leave out is to be unlearned


@dataclass(frozen=True)
class Experiment:
    settings: dict[str, Any]
    tests: tuple[str, ...]
    seeds: tuple[int, ...] = THREE
    make: Make = BdryBot
    start: str | None = None  # whose model is --init: of the same seed, if it has that
    method: str | None = None  # for a baseline that takes more than train.py's flags

    def but(self, changes: dict[str, Any], **others: Any) -> "Experiment":
        return replace(self, settings=self.settings | changes, **others)


def in_domain() -> dict[str, Experiment]:
    """BdryBot's tables 2 and 3, and the same with the toll."""
    corpora = {
        "conll03": ("conll03", *ELSEWHERE, "bbn"),
        "wnut17": ("wnut17",),
        "ontonotes": ("ontonotes", "bbn"),
        "wikiner": ("wikigold",),
    }
    plan = {"wnut16-paper": Experiment({"data": ["wnut16"]} | SMALL, ("wnut16",))}
    plan["wnut16-compact"] = plan["wnut16-paper"].but(COMPACT)
    for corpus, tests in corpora.items():
        tweets = corpus in TWEETS
        data = {"data": [corpus]} | (SMALL if tweets else {})
        paper = Experiment(data, tests, ONE if corpus in OPTIONAL else THREE)
        bert = paper.but(BERT | {"epochs": 4 if tweets else 2}, seeds=ONE)
        systems = {
            "regex": replace(paper, seeds=ONE, method="regex"),
            "shallow-crf": replace(paper, seeds=ONE, method="shallow_crf"),
            "softmax": replace(paper, make=neural.bilstm_softmax),
            "crf": replace(paper, make=neural.bilstm_crf),
            "paper": paper,
            "bert-finetune": replace(bert, make=neural.bert_finetune),
            "bert": bert,
        }
        tests += ("conllpp",) * (corpus == "conll03")
        if corpus not in OPTIONAL:
            paper = replace(paper, tests=tests)
            bert = replace(bert, tests=tests)
            systems["paper-toll"] = paper.but(TOLL, seeds=THREE if tweets else ONE)
            systems["compact"] = compact = paper.but(COMPACT)
            systems["compact-softmax"] = replace(compact, make=neural.bilstm_softmax)
        if corpus == "wnut17":
            systems["roberta"] = bert.but(ROBERTA)
            systems["teacher-starts"] = Experiment(
                {}, tests, ONE, start="wnut17-paper", method="teacher_starts"
            )
        if corpus == "conll03":
            systems["roberta-toll"] = bert.but(ROBERTA | TOLL)
        plan |= {f"{corpus}-{name}": system for name, system in systems.items()}
    return plan


def papers_labels() -> dict[str, Experiment]:
    """CoNLL03 with neighbouring mentions joined, for all of the 20 epochs."""
    paper = Experiment({"patience": 20}, (JOINED, "conll03"), method="joined")
    return {
        f"{JOINED}-paper": paper,
        f"{JOINED}-crf": replace(paper, make=neural.bilstm_crf, seeds=ONE),
        f"{JOINED}-regex": Experiment({}, (JOINED,), ONE, method="regex"),
    }


def lower_case() -> dict[str, Experiment]:
    """AT-Bdry where only the writing changes, and where names are rarer too."""
    small = {"hidden": 64, "encoder_layers": 2, "decoder_layers": 1, "epochs": 6}
    small |= {"batch_size": 32, "keep_last": True}
    shared = {"recipe": "paper", "learning_rate": 0.002, "adversarial": True}
    arms: dict[str, dict[str, Any]] = {
        "control": {"alignment": "literal", "domain_weight": 0.0},
        "literal": {"alignment": "literal"},
        "both": {},
    }
    return {
        f"lower-{names}-{arm}": Experiment(
            small | shared | changes | {"target": names}, ("conll03",), method="lower"
        )
        for names in ("many", "few")
        for arm, changes in arms.items()
    }


def adaptation() -> dict[str, Experiment]:
    """From CoNLL-2003 with no target labels."""
    tweets = ("conll03", "wnut16:dev", *TWEETS)
    source = Experiment(SHORT, (*tweets, "wikigold", *CROSSNER))
    compact = source.but(COMPACT)
    paper = source.but({"recipe": "paper", "hidden": 128})
    plan = {
        "source-compact": compact,
        "source-no-toll": compact.but({"toll": False}),
        "source-no-decoder": compact.but({"decoder_layers": 0}, seeds=ONE),
        "source-paper": paper,  # each seed is also INIT's start
        "source-paper-toll": paper.but(TOLL, seeds=ONE),
    }
    literal = {"alignment": "literal"}
    adversaries: list[tuple[str, str, str, dict[str, Any]]] = [
        ("adversarial", "compact", "wnut16", {}),
        ("adversarial", "compact", "wikigold", {}),
        ("adversarial", "paper", "wnut16", {}),
        ("adversarial", "paper-toll", "wnut16", {}),
        ("literal", "paper", "wnut16", literal),
        ("literal", "paper", "wikigold", literal),
        ("literal", "compact", "wnut16", literal),
        ("literal-weak", "compact", "wnut16", literal | {"domain_weight": 0.1}),
        ("balanced", "compact", "wnut16", {"alignment": "balanced"}),
        ("outside", "compact", "wnut16", {"alignment": "outside"}),
    ]
    seeds_of = {
        "adversarial-compact-wnut16": TEN,  # its runs differ too much for three
        "adversarial-compact-wikigold": THREE,
        "literal-paper-wnut16": THREE,
        "literal-paper-wikigold": THREE,
    }
    for kind, recipe, target, changes in adversaries:
        name = f"{kind}-{recipe}-{target}"
        plan[name] = plan[f"source-{recipe}"].but(
            changes | {"adversarial": True, "target": target},
            tests=tweets if target in TWEETS else (target,),
            seeds=seeds_of.get(name, ONE),
        )
    targets = {"wnut16": "wnut16", "wikigold": "wikigold"}
    for test, target in (targets | {name: f"{name}:dev" for name in CROSSNER}).items():
        name = test.replace("/", "-")
        adapt = {"adapt": True, "target": target}
        tests, seeds = (tweets, THREE) if test in TWEETS else ((test,), ONE)
        plan[f"adapt-compact-{name}"] = Experiment(
            adapt, tests, seeds, start="source-compact"
        )
        plan[f"adapt-bundled-{name}"] = Experiment(
            adapt | {"init": "bundled"}, (test,), ONE
        )
    return plan


def transfer_baselines() -> dict[str, Experiment]:
    """The other rows of AT-Bdry's tables 3 and 4."""
    few_labels: dict[str, Any] = {
        "batch_size": 32,
        "epochs": 30,
        "patience": 8,
    } | ALL_MARKED
    few_labels["learning_rate"] = (
        0.001  # as for the others, and not tuning's gentle one
    )
    both_domains = {"batch_size": 128, "epochs": 12, "patience": 4}
    systems: dict[str, dict[str, Any]] = {
        "tje": {"settings": both_domains, "make": neural.TjeStyle},
        "init": {"settings": few_labels, "start": "source-paper"},
        "trant": {"settings": both_domains, "make": neural.TranTB},
        "cdma": {"settings": few_labels, "make": neural.cdma, "start": "conll03-crf"},
    }
    return {
        f"{method}-{target}": Experiment(
            tests=(target,),
            seeds=THREE if target == "wnut16" else ONE,
            method=method,
            **options,
        )
        for method, options in systems.items()
        for target in (*TWEETS, "wikigold")
        if target in TWEETS or method == "tje"  # WikiGold has no labels to train on
    }


def in_bfloat16(others: dict[str, Experiment]) -> dict[str, Experiment]:
    """Three of the others, which are all in float32, at the lower precision."""
    seeds = {"conll03-paper": THREE, "wnut17-paper": THREE}
    seeds["adversarial-compact-wnut16"] = FIVE
    return {
        f"bfloat16-{name}": others[name].but({"precision": "bfloat16"}, seeds=some)
        for name, some in seeds.items()
    }


def plan() -> dict[str, Experiment]:
    bdrybot = papers_labels() | in_domain()
    float32 = bdrybot | adaptation() | lower_case() | transfer_baselines()
    return float32 | in_bfloat16(float32)
