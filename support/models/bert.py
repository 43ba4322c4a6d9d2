"""The BERT of BdryBot+BERT: a transformer that gives each word a vector in context.

The transformer reads pieces of words, such as "play" and "##ing". It is fine-tuned
together with the rest of the model.
"""

import json
import re
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from data import Batch, group_by_length, pad
from support import UserError
from support.system.files import atomic

# The most pieces that are kept of one word. The character CNN still sees the end of a
# longer word, such as a URL.
MOST_PIECES = 8
CPU_PIECES = 256  # the most pieces in one batch on a CPU; enough to keep a core busy


def import_transformers() -> Any:
    try:
        import transformers
    except ImportError as error:
        message = "BERT needs an extra package: pip install transformers"
        raise UserError(message) from error
    return transformers


def check_version(folder: Path, error: Exception) -> None:
    """Explain a failed load, if the model was saved by a newer `transformers`."""
    config = json.loads((folder / "config.json").read_bytes())
    saved = config.get("transformers_version")
    ours = import_transformers().__version__
    theirs, here = ([*map(int, re.findall(r"\d+", v or ""))] for v in (saved, ours))
    if theirs > here:
        raise UserError(
            f"{folder.parent}: the model was saved with transformers {saved}, and "
            f"{ours} cannot read it; pip install --upgrade transformers"
        ) from error


def windows(count: int, size: int) -> tuple[list[int], list[int]]:
    """Cover `count` pieces with windows of `size` pieces that overlap by half.

    Return where each window begins and, for each piece, the index of the window whose
    middle is nearest to it. That window gives the piece the most context.
    """
    begins = [*range(0, count - size, max(size // 2, 1)), max(count - size, 0)]
    middles = torch.tensor(begins) + (size - 1) / 2
    nearest = (torch.arange(count)[:, None] - middles).abs().argmin(1)
    return begins, nearest.tolist()


class Bert(nn.Module):
    """A word's vector is the last layer's state at its first piece."""

    def __init__(self, transformer: Any, tokenizer: Any) -> None:
        super().__init__()
        self.transformer = transformer
        self.tokenizer = tokenizer
        self.width: int = transformer.config.hidden_size
        # RoBERTa reserves two positions, and each window needs two more for CLS and
        # SEP.
        limit = getattr(transformer.config, "max_position_embeddings", None) or -1
        self.window = (min(limit - 2, 512) if limit > 0 else 512) - 2  # -1 is no limit
        if self.window < 1:
            raise UserError(f"the transformer reads only {limit} positions")

    @classmethod
    def pretrained(cls, name: str) -> "Bert":
        library = import_transformers()
        try:
            # With use_kernels, CUDA would download kernels, which fails offline.
            transformer = library.AutoModel.from_pretrained(
                name, dtype=torch.float32, use_kernels=False
            )
            tokenizer = library.AutoTokenizer.from_pretrained(name)
        except (OSError, ValueError) as error:
            cause = str(error).splitlines()[0]
            raise UserError(f"--bert {name}: cannot load it ({cause})") from error
        marks = tokenizer.cls_token_id, tokenizer.sep_token_id, tokenizer.pad_token_id
        if None in marks:
            raise UserError(f"--bert {name}: give an encoder such as BERT or RoBERTa")
        return cls(transformer, tokenizer)

    @classmethod
    def untrained(cls, folder: Path) -> "Bert":
        """Build a Bert from the files of `save_description`, without any download.

        Its weights are random until those of the saved model are loaded into it.
        """
        library = import_transformers()
        offline = {"local_files_only": True}
        try:
            config = library.AutoConfig.from_pretrained(folder, **offline)
            tokenizer = library.AutoTokenizer.from_pretrained(folder, **offline)
            return cls(library.AutoModel.from_config(config), tokenizer)
        except Exception as error:
            check_version(folder, error)
            raise

    def save_description(self, folder: Path) -> None:
        """Save the transformer's configuration and tokeniser, but not its weights."""
        with TemporaryDirectory() as fresh:
            self.transformer.config.save_pretrained(fresh)
            self.tokenizer.save_pretrained(fresh)
            for path in Path(fresh).iterdir():
                with atomic(folder / path.name) as file:
                    file.write(path.read_bytes())

    def read(self, rows: list[list[int]], device: torch.device) -> Tensor:
        """The last layer's states for rows of piece ids, (rows, pieces, width).

        Sentences with the same number of words can have very different numbers of
        pieces, so a third of a batch would be padding. Padding costs time on a CPU, so
        there we run the rows in groups of similar length.
        """
        lengths = [len(row) for row in rows]
        states: dict[int, Tensor] = {}
        most = CPU_PIECES if device.type == "cpu" else len(rows) * max(lengths)
        for group in group_by_length(lengths, len(rows), most):
            ids = pad([rows[i] for i in group], device, self.tokenizer.pad_token_id)
            mask = pad([[1] * lengths[i] for i in group], device)
            last = self.transformer(ids, attention_mask=mask).last_hidden_state
            last = F.pad(last, (0, 0, 0, max(lengths) - last.size(1)))
            states.update(zip(group, last, strict=True))
        return torch.stack([states[i] for i in range(len(rows))])

    def forward(self, batch: Batch) -> Tensor:
        """Each word's vector, (B, N, width)."""
        tokenizer = self.tokenizer
        device = batch.words.device
        CLS, SEP = tokenizer.cls_token_id, tokenizer.sep_token_id
        rows: list[list[int]] = []  # one for each window
        in_row, in_column = [], []  # where each word's first piece is
        for sentence in batch.sentences:
            pieces: list[int] = []
            firsts = []
            for word in sentence.tokens:
                firsts.append(len(pieces))
                pieces += word_pieces(tokenizer, word)
            begins, nearest = windows(len(pieces), self.window)
            in_row.append([len(rows) + nearest[i] for i in firsts])
            in_column.append([1 + i - begins[nearest[i]] for i in firsts])
            rows += [[CLS, *pieces[i : i + self.window], SEP] for i in begins]
        return self.read(rows, device)[pad(in_row, device), pad(in_column, device)]


@lru_cache(maxsize=1 << 16)
def word_pieces(tokenizer: Any, word: str) -> list[int]:
    """The ids of a word's pieces. There is always at least one."""
    # The space tells RoBERTa that a word begins here. BERT ignores it.
    text = " " + word[:100].encode(errors="replace").decode()
    pieces: list[int] = tokenizer.encode(text, add_special_tokens=False)
    return pieces[:MOST_PIECES] or [tokenizer.unk_token_id]
