"""spaCy and a BERT tagger, to compare with. They need spacy and transformers."""

import os
from collections.abc import Callable, Sequence
from typing import Any

import torch

from data import Span, group_by_length, tags_to_spans
from support.models.bert import import_transformers
from support.readers.records import NUMERIC

System = Callable[[Sequence[list[str]]], list[list[Span]]]


def spacy_pipeline() -> Any:
    """Load en_core_web_sm with only its NER on. $SPACY_MODEL may give its folder."""
    import spacy

    return spacy.load(os.environ.get("SPACY_MODEL", "en_core_web_sm"), enable=["ner"])


def spacy_small() -> System:
    from spacy.tokens import Doc

    nlp = spacy_pipeline()

    def detect(sentences: Sequence[list[str]]) -> list[list[Span]]:
        documents = nlp.pipe(Doc(nlp.vocab, words) for words in sentences)
        return [
            [(e.start, e.end - 1) for e in document.ents if e.label_ not in NUMERIC]
            for document in documents
        ]

    return detect


def bert_ner(name: str = "dslim/bert-base-NER") -> System:
    """A BERT tagger from Hugging Face. Each word gets the tag of its first piece."""
    library = import_transformers()
    tokenizer = library.AutoTokenizer.from_pretrained(name)
    model = library.AutoModelForTokenClassification.from_pretrained(
        name, use_kernels=False
    ).eval()

    def detect(sentences: Sequence[list[str]]) -> list[list[Span]]:
        found: list[list[Span]] = [[] for _ in sentences]
        for group in group_by_length([len(s) for s in sentences], size=16, words=512):
            words = [sentences[i] for i in group]
            pieces = tokenizer(
                words, is_split_into_words=True, padding=True, return_tensors="pt"
            )
            with torch.inference_mode():
                labels = model(**pieces).logits.argmax(-1).tolist()
            for row, i in enumerate(group):
                first = dict(
                    zip(pieces.word_ids(row)[::-1], labels[row][::-1], strict=True)
                )
                tags = [
                    model.config.id2label[first.get(n, 0)]
                    for n in range(len(words[row]))
                ]
                found[i] = tags_to_spans(tags)
        return found

    return detect
