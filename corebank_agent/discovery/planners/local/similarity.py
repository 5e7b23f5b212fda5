"""Measures how similar two phrases are. It ranks a planner's options, and replay never uses it."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any

from corebank_agent.discovery.stemming import words, words_in_order

# Words for a type of value. One may be left out of a label, but two different ones conflict.
TYPE_WORDS = words("number name date amount days address code value text percent")
# How well a label fits a name, by how their words differ.
SAME, EACH_WORD_LEFT_OUT = 1.0, 0.04
EXTRA_WORDS, FEWER_WORDS, OTHER_WORDS, CONFLICTING = 0.72, 0.66, 0.7, 0.4
# Above this cosine, two different words count as synonyms.
NEAR_IN_MEANING = 0.72


class Similarity:
    """Compares by shared words and, if an embedding model is loaded, by the cosine of their vectors."""

    def __init__(self, model: str | None = None, embed: Callable[[list[str]], Any] | None = None) -> None:
        self.model = model
        self._embed = embed
        self._vectors: dict[str, Any] = {}

    def embed_all(self, texts: Iterable[str]) -> None:
        """Embed texts in batches ahead of time, which is faster than one by one."""
        if self._embed:
            new = sorted({_plain(text) for text in texts} - self._vectors.keys(), key=len)
            for start in range(0, len(new), 64):
                batch = new[start : start + 64]
                self._vectors.update(zip(batch, self._embed(batch), strict=True))

    def cosine(self, one: str, other: str) -> float:
        if not self._embed or not one or not other:
            return 0.0
        self.embed_all([one, other])
        return float(self._vectors[_plain(one)] @ self._vectors[_plain(other)])

    def same(self, one: str, other: str) -> float:
        """From 0 to 1, how likely it is that two phrases name the same thing."""
        mine, theirs = words(one), words(other)
        if not mine or not theirs:
            return 0.0
        if "".join(sorted(mine)) == "".join(sorted(theirs)) or _joined(one) == _joined(other):
            return 1.0
        shared = len(mine & theirs)
        by_words = shared / len(mine | theirs) + (0.25 if shared == min(len(mine), len(theirs)) else 0)
        return min(0.95, max(by_words, self.cosine(one, other)))

    def label_fit(self, name: str, label: str, implied: frozenset[str] = frozenset()) -> float:
        """Like `same`, but low for near neighbours such as a gross and a net amount.

        `implied` are words that a label may leave out or add, such as the kind of record.
        """
        mine, theirs = words(name), words(label)
        if not mine or not theirs:
            return 0.0
        if mine == theirs or _joined(name) == _joined(label):
            return SAME
        shared, only_mine, only_theirs = mine & theirs, mine - theirs, theirs - mine
        unsaid, added = only_mine - TYPE_WORDS - implied, only_theirs - TYPE_WORDS - implied
        if only_mine & TYPE_WORDS and only_theirs & TYPE_WORDS:
            return min(CONFLICTING, self.same(name, label))
        if shared and not unsaid and not added:
            return SAME - EACH_WORD_LEFT_OUT * (len(only_mine | only_theirs) + (shared <= TYPE_WORDS))
        if shared and not unsaid and (shared - implied or not only_mine):
            return EXTRA_WORDS - EACH_WORD_LEFT_OUT * (len(added) - 1)
        if not added and _head(name) in shared - implied:
            return FEWER_WORDS
        rest = (_without(text, shared | implied) for text in (name, label))
        if unsaid and added and self.cosine(*rest) >= NEAR_IN_MEANING:
            return OTHER_WORDS
        return min(CONFLICTING, self.same(name, label))

    def relevance(self, name: str, goal: str) -> float:
        """From 0 to 1, how relevant a short name is to a sentence."""
        mine = words(name)
        covered = len(mine & words(goal)) / len(mine) if mine else 0.0
        return 0.5 * covered + 0.5 * self.cosine(name, goal) if self._embed else 0.7 * covered


def _head(name: str) -> str:
    """The head noun of a name, such as "terms" in "payment terms"."""
    return next((word for word in reversed(words_in_order(name)) if word not in TYPE_WORDS), "")


def _without(text: str, dropped: frozenset[str]) -> str:
    return " ".join(word for word in re.findall(r"[^\W_]+", text) if not words(word) <= dropped)


def _plain(text: str) -> str:
    return text.replace("_", " ")[:300]


def _joined(text: str) -> str:
    return re.sub(r"[\W_]", "", text.casefold())


@lru_cache(maxsize=2)
def embedder(model: str) -> Callable[[list[str]], Any]:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # or the runtime reports to its maker from the moment it loads
    # These take long to import, and only this planner needs them.
    import numpy as np
    import onnxruntime
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from tokenizers import Tokenizer

    def fetch(name: str) -> str:
        if Path(model).is_dir():
            return str(Path(model, name))
        cached = try_to_load_from_cache(model, name)
        return cached if isinstance(cached, str) else str(hf_hub_download(model, name))

    tokenizer = Tokenizer.from_file(fetch("tokenizer.json")).compile()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(
        fetch("onnx/model.onnx"), options, providers=["CPUExecutionProvider"]
    )
    wanted = {each.name for each in session.get_inputs()}

    def embed(texts: list[str]) -> Any:
        encoded = [[int(token) for token in tokenizer.encode(text).ids if token][:64] for text in texts]
        ids = np.array([row + [0] * (max(map(len, encoded)) - len(row)) for row in encoded], dtype=np.int64)
        mask = (ids != 0).astype(np.int64)
        feed = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        states = session.run(None, {name: feed[name] for name in wanted})[0]
        pooled = (states * mask[..., None]).sum(axis=1)
        return pooled / np.linalg.norm(pooled, axis=1, keepdims=True)

    embed(["ready"])
    return embed
