"""The papers' neural baselines, built on BdryBot's input layer and training loop."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from bdry import Config, InputLayer, pick
from data import Batch, Found, Sentence
from experiments.baselines.chain import TAGS, Chain


class TargetSentence(Sentence):
    """Marks a sentence of the target domain, for models that train on both domains."""


def from_target(batch: Batch) -> Tensor:
    flags = [isinstance(sentence, TargetSentence) for sentence in batch.sentences]
    return torch.tensor(flags, device=batch.words.device)


class BiLSTM(nn.Module):
    """A bidirectional LSTM of one or more layers.

    Like bdry.BiGRU, it reverses each sentence for the backward direction. torch's
    packed sequences would do the same job, but are slow on a CPU.
    """

    def __init__(self, width: int, config: Config) -> None:
        super().__init__()
        H = config.hidden
        self.rate = config.dropout
        widths = [width] + [2 * H] * (config.encoder_layers - 1)
        self.forwards, self.backwards = (
            nn.ModuleList(nn.LSTM(K, H, batch_first=True) for K in widths)
            for _ in range(2)
        )

    def forward(self, x: Tensor, batch: Batch) -> Tensor:
        N = x.size(1)
        reverse = (batch.lengths[:, None] - 1 - torch.arange(N, device=x.device)) % N
        for forward, backward in zip(self.forwards, self.backwards, strict=True):
            states = forward(x)[0], pick(backward(pick(x, reverse))[0], reverse)
            x = F.dropout(torch.cat(states, -1), self.rate, self.training)
        return x


def mlp(config: Config) -> nn.Module:
    H = config.hidden
    return nn.Sequential(nn.Linear(2 * H, H), nn.Tanh(), nn.Linear(H, len(TAGS)))


class TagScorer(nn.Module):
    """A tagger: a network scores each word's tags, and a Chain picks the sequence."""

    def __init__(
        self,
        network: Callable[[Config, InputLayer], nn.Module],
        crf: bool,
        config: Config,
        inputs: InputLayer,
    ) -> None:
        super().__init__()
        self.config = config
        self.inputs = inputs
        self.network = network(config, inputs)
        self.chain = Chain(crf)

    def loss(self, batch: Batch) -> Tensor:
        return self.chain.losses(self.network(self.inputs(batch), batch), batch).mean()

    def decode(self, batch: Batch) -> list[list[Found]]:
        return self.chain.decode(self.network(self.inputs(batch), batch), batch)


class LstmScores(nn.Module):
    def __init__(self, config: Config, inputs: InputLayer) -> None:
        super().__init__()
        self.encoder = BiLSTM(inputs.width, config)
        self.mlp = mlp(config)

    def forward(self, x: Tensor, batch: Batch) -> Tensor:
        scores: Tensor = self.mlp(self.encoder(x, batch))
        return scores


class BertScores(nn.Module):
    """Scores the tags with one linear layer on BERT's vectors, the last part of x."""

    def __init__(self, config: Config, inputs: InputLayer) -> None:
        super().__init__()
        self.linear = nn.Linear(getattr(inputs.context, "width", 0), len(TAGS))

    def forward(self, x: Tensor, batch: Batch) -> Tensor:
        bert = F.dropout(x[..., -self.linear.in_features :], 0.1, self.training)
        scores: Tensor = self.linear(bert)
        return scores


class CdmaScores(nn.Module):
    """CDMA (Lin and Lu, 2018): new BiLSTMs before and after one trained on the source.

    Their word adaptation layer maps the target's word vectors to the source's. We leave
    it out, since both domains share one table of vectors here.
    """

    def __init__(self, config: Config, inputs: InputLayer) -> None:
        super().__init__()
        one = replace(config, encoder_layers=1)
        self.before = BiLSTM(inputs.width, replace(one, hidden=inputs.width // 2))
        self.encoder = BiLSTM(inputs.width, config)
        self.after = BiLSTM(2 * config.hidden, one)
        self.mlp = mlp(config)

    def forward(self, x: Tensor, batch: Batch) -> Tensor:
        for layer in (self.before, self.encoder, self.after):
            x = layer(x, batch)
        scores: Tensor = self.mlp(x)
        return scores


bilstm_softmax = partial(TagScorer, LstmScores, False)
bilstm_crf = partial(TagScorer, LstmScores, True)
bert_finetune = partial(TagScorer, BertScores, False)
cdma = partial(TagScorer, CdmaScores, True)


def cdma_around(source: TagScorer) -> TagScorer:
    """A new CDMA model that reuses the source model's input layer and encoder."""
    model = cdma(source.config, source.inputs)
    model.network.encoder = source.network.encoder
    return model


class TranTB(nn.Module):
    """Yang et al. (2017): one encoder, and a CRF for each domain."""

    def __init__(self, config: Config, inputs: InputLayer) -> None:
        super().__init__()
        self.config = config
        self.inputs = inputs
        self.encoder = BiLSTM(inputs.width, config)
        self.source_mlp = mlp(config)
        self.source_chain = Chain(learned=True)
        self.target_mlp = mlp(config)
        self.target_chain = Chain(learned=True)

    def loss(self, batch: Batch) -> Tensor:
        """The loss of the sentences from the same domain as the batch's first one."""
        domain = type(batch.sentences[0])
        batch = self.inputs.batch([s for s in batch.sentences if type(s) is domain])
        h = self.encoder(self.inputs(batch), batch)
        if domain is TargetSentence:
            return self.target_chain.losses(self.target_mlp(h), batch).mean()
        return self.source_chain.losses(self.source_mlp(h), batch).mean()

    def decode(self, batch: Batch) -> list[list[Found]]:
        h = self.encoder(self.inputs(batch), batch)
        return self.target_chain.decode(self.target_mlp(h), batch)


class TjeStyle(nn.Module):
    """Transfer joint embedding, following only the abstract of Pan et al. (2013).

    Tokens and tags are embedded in one small space. A token's point is computed from
    the input vectors of the five words centred on it. Each tag's point is a learned
    prototype, and the nearer a prototype is to a token, the higher that tag's score.
    """

    def __init__(self, config: Config, inputs: InputLayer, size: int = 32) -> None:
        super().__init__()
        self.config = config
        self.inputs = inputs
        self.chain = Chain(learned=False)
        self.project = nn.Conv1d(inputs.width, size, kernel_size=5, padding=2)
        self.prototypes = nn.Parameter(torch.randn(len(TAGS), size) / size**0.5)

    def embed(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Each token's point, and its closeness to each prototype."""
        points = self.project((self.inputs(batch) * batch.mask[..., None]).mT).mT
        points = points.float()  # distances and means need more than bfloat16
        return points, -(points[:, :, None] - self.prototypes).square().sum(-1)

    def loss(self, batch: Batch) -> Tensor:
        """The source's tag loss, plus the squared distance between domain means."""
        points, closeness = self.embed(batch)
        target = from_target(batch)
        loss = (self.chain.losses(closeness, batch) * ~target).mean()
        if target.any() and not target.all():
            means = [
                points[batch.mask & side[:, None]].mean(0) for side in (target, ~target)
            ]
            loss = loss + (means[0] - means[1]).square().sum()
        return loss

    def decode(self, batch: Batch) -> list[list[Found]]:
        return self.chain.decode(self.embed(batch)[1], batch)
