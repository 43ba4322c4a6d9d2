"""Random sentences and tiny models for the tests."""

import json
import string
from pathlib import Path

import pytest
import torch
from hypothesis import strategies as st

from bdry import BdryBot, Config, InputLayer
from data import Sentence, Vocabulary

ROOT = Path(__file__).parent.parent
WORDS = ["Ada", "met", "the", "Bank", "of", "X", ".", "Zoë", "unseen", "a" * 30]
SIZES = dict(
    hidden_size=8, num_hidden_layers=1, num_attention_heads=2, intermediate_size=8
)
TINY = """\
[Ada Lovelace] lived in [London] .
the [Bank of Japan] met on Monday .
rain fell all day .
[Paris] [Rome] and [New York] are cities
we saw [Ada] in [Japan]
nobody lived in the bank
"""


@st.composite
def sentences(draw, words=None, longest=12):
    words = st.sampled_from(WORDS) if words is None else words
    tokens = draw(st.lists(words, min_size=1, max_size=longest))
    spans, i = [], 0
    while i < len(tokens):
        length = draw(st.integers(0, min(3, len(tokens) - i)))
        if length:
            spans.append((i, i + length - 1))
        i += length or 1
    return Sentence(tokens, spans)


corpora = st.lists(sentences(), min_size=1, max_size=5)
seeds = st.integers(0, 10_000)


def random_model(
    seed=0, reads_states=False, toll=False, layers=2, make=BdryBot, context=None
):
    """Weights large enough that the pointer's answers vary, in evaluation mode."""
    torch.manual_seed(seed)
    config = Config(
        4,
        2,
        layers,
        char_filters=8,
        char_width=3,
        decoder_reads_states=reads_states,
        toll=toll,
    )
    vocabulary = Vocabulary(["ada", "met", "the", "bank", "of"], list("AaBdemt."), 3)
    model = make(config, InputLayer(config, vocabulary, torch.randn(6, 5), context))
    for weight in model.parameters():
        torch.nn.init.normal_(weight, std=0.8)
    return model.eval()


models = st.builds(
    random_model,
    seeds,
    st.booleans(),
    st.booleans(),
    st.sampled_from([0, 2]),
)


def tiny_corpus(folder):
    """The parts differ in their last tokens, or nothing would be left to train on."""
    folder.mkdir(exist_ok=True)
    for part, end in {"train": "\n", "dev": " .\n", "test": " . .\n"}.items():
        (folder / f"{part}.txt").write_text(TINY.replace("\n", end))
    return folder


def tiny_flags(folder, **changes):
    """Arguments for `train`, without those that a starting model would fix."""
    flags = dict(data=[str(tiny_corpus(folder / "corpus"))], recipe="compact")
    flags |= dict(epochs=3, batch_size=2, hidden=8)
    if "init" in changes:
        del flags["hidden"]
        if changes.get("adapt"):
            del flags["epochs"]
    return flags | changes


def weights(folder):
    tensors = torch.load(folder / "model.pt", weights_only=True)
    return {name: tensor.tolist() for name, tensor in tensors.items()}


def assert_same_mentions(a, b):
    assert [m[:2] for m in a] == [m[:2] for m in b], "the spans differ"
    probabilities = [m[2] for m in a], [m[2] for m in b]
    assert probabilities[0] == pytest.approx(probabilities[1], abs=1e-3)


def check(got, expected, rule):
    """Compare tensors or numbers, up to rounding. A failure shows `rule` and both."""
    __tracebackhide__ = True
    if got is None:
        pytest.fail(f"{rule}\nexpected {expected}\ngot None")
    got, expected = (torch.as_tensor(x).detach().float() for x in (got, expected))
    if got.shape != expected.shape:
        shapes = f"expected the shape {[*expected.shape]}, got {[*got.shape]}"
        pytest.fail(f"{rule}\n{shapes}")
    if not torch.allclose(got, expected, rtol=1e-3, atol=1e-4):
        pytest.fail(f"{rule}\nexpected\n{expected.numpy()}\ngot\n{got.numpy()}")


def set_weights(module, **values):
    """Give the named parameters these values, and all the others zero."""
    for name, weight in module.named_parameters():
        value = torch.tensor(values.pop(name.replace(".", "_"), 0), dtype=weight.dtype)
        weight.data = value.expand_as(weight).clone()
    assert not values, f"no such parameters: {values}"
    return module


def random_tensor(seed, *shape):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed))


def gradients(module):
    pairs = module.named_parameters()
    return {name: w.grad.clone() for name, w in pairs if w.grad is not None}


def tiny_transformer(kind, folder):
    """A random transformer with 20 positions, whose pieces are single letters."""
    library, letters = pytest.importorskip("transformers"), list(string.ascii_letters)
    folder.mkdir(exist_ok=True)
    if kind == "bert":
        pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters]
        pieces += [f"##{letter}" for letter in letters]
        (folder / "vocab.txt").write_text("\n".join(pieces), "utf-8")
        tokenizer, model = library.BertTokenizer, library.BertModel
    else:
        pieces = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", "Ġ", *letters]
        ids = {piece: i for i, piece in enumerate(pieces)}
        (folder / "vocab.json").write_text(json.dumps(ids))
        (folder / "merges.txt").write_text("#version: 0.2\n")
        tokenizer, model = library.RobertaTokenizer, library.RobertaModel
    # From files, since the constructors differ between transformers 4 and 5.
    tokenizer.from_pretrained(folder).save_pretrained(folder)
    config = model.config_class(
        vocab_size=len(pieces), max_position_embeddings=20, **SIZES
    )
    torch.manual_seed(0)
    model(config).save_pretrained(folder)
    return folder


@torch.no_grad()
def decoded(model, corpus):
    """Each sentence's (first, last, probability), from one batch."""
    return model.decode(model.inputs.batch(corpus))
