"""How alike two phrases are. This orders a planner's choices, and has no part in replay."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

from corebank_agent.discovery.vocabulary import KINDS, words, words_in_order

# How well a label stands for a name, by how their words differ.
SAME, EACH_WORD_LEFT_OUT = 1.0, 0.04
LABEL_SAYS_MORE, LABEL_SAYS_LESS, OTHER_WORDS, AT_ODDS = 0.72, 0.66, 0.7, 0.4
# The cosine from which two different words are taken for one meaning.
NEAR_IN_MEANING = 0.72


class Similarity:
    """Shared words, and the cosine of a small embedding model if there is one."""

    def __init__(self, model: str | None = None, embed: Callable[[list[str]], Any] | None = None) -> None:
        self.model = model
        self._embed = embed
        self._vectors: dict[str, Any] = {}

    def learn(self, texts: Iterable[str]) -> None:
        new = sorted({_plain(text) for text in texts} - self._vectors.keys(), key=len)
        for start in range(0, len(new) if self._embed else 0, 64):
            batch = new[start : start + 64]
            self._vectors.update(zip(batch, self._embed(batch), strict=True))  # type: ignore[misc]

    def cosine(self, one: str, other: str) -> float:
        if not self._embed or not one or not other:
            return 0.0
        self.learn([one, other])
        return float(self._vectors[_plain(one)] @ self._vectors[_plain(other)])

    def same(self, one: str, other: str) -> float:
        """1 for two names of one thing."""
        mine, theirs = words(one), words(other)
        if not mine or not theirs:
            return 0.0
        if (
            mine == theirs
            or "".join(sorted(mine)) == "".join(sorted(theirs))
            or _joined(one) == _joined(other)
        ):
            return 1.0
        shared = len(mine & theirs)
        by_words = shared / len(mine | theirs) + (0.25 if shared == min(len(mine), len(theirs)) else 0)
        return min(0.95, max(by_words, self.cosine(one, other), (by_words + self.cosine(one, other)) / 2))

    def stands_for(self, name: str, label: str, understood: frozenset[str] = frozenset()) -> float:
        """Like `same`, but low for near neighbours such as a gross and a net amount.

        `understood` are the words that go without saying, such as the kind of record.
        """
        mine, theirs = words(name), words(label)
        if not mine or not theirs:
            return 0.0
        if mine == theirs or _joined(name) == _joined(label):
            return SAME
        shared, only_mine, only_theirs = mine & theirs, mine - theirs, theirs - mine
        unsaid, added = only_mine - KINDS - understood, only_theirs - KINDS - understood
        if only_mine & KINDS and only_theirs & KINDS:
            return min(AT_ODDS, self.same(name, label))
        if shared and not unsaid and not added:
            return SAME - EACH_WORD_LEFT_OUT * (len(only_mine | only_theirs) + (shared <= KINDS))
        if shared and not unsaid and (shared - understood or not only_mine):
            return LABEL_SAYS_MORE - EACH_WORD_LEFT_OUT * (len(added) - 1)
        if not added and _head(name) in shared - understood:
            return LABEL_SAYS_LESS
        rest = (_without(text, shared | understood) for text in (name, label))
        if unsaid and added and self.cosine(*rest) >= NEAR_IN_MEANING:
            return OTHER_WORDS
        return min(AT_ODDS, self.same(name, label))

    def about(self, name: str, goal: str) -> float:
        """How much a short name has to do with a sentence."""
        mine = words(name)
        covered = len(mine & words(goal)) / len(mine) if mine else 0.0
        return 0.5 * covered + 0.5 * self.cosine(name, goal) if self._embed else 0.7 * covered


def _head(name: str) -> str:
    """The word that says what a thing is, where those before it say which."""
    return next((word for word in reversed(words_in_order(name)) if word not in KINDS), "")


def _without(text: str, dropped: frozenset[str]) -> str:
    return " ".join(word for word in re.findall(r"[^\W_]+", text) if not words(word) <= dropped)


def _plain(text: str) -> str:
    return text.replace("_", " ")[:300]


def _joined(text: str) -> str:
    return re.sub(r"[\W_]", "", text.casefold())


def load_similarity(model: str, say: Callable[[str], None]) -> Similarity:
    try:
        return Similarity(model, _embedder(model))
    except Exception as error:  # noqa: BLE001 - the hub and the runtime fail in many ways, and all end the same
        say(
            f"The embedding model {model} could not be loaded ({type(error).__name__}), "
            "so moves are ranked by words."
        )
        return Similarity()


@lru_cache(maxsize=2)
def _embedder(model: str) -> Callable[[list[str]], Any]:
    from pathlib import Path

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
