"""How alike two phrases are. This orders a planner's choices, and has no part in replay."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

_FILLER = frozenset(
    [
        "a",
        "an",
        "the",
        "of",
        "to",
        "for",
        "by",
        "its",
        "it",
        "and",
        "or",
        "in",
        "on",
        "at",
        "with",
        "from",
        "this",
        "that",
        "is",
        "are",
        "his",
        "her",
        "their",
        "s",
    ]
)
_SHORT = {
    "no": "number",
    "num": "number",
    "nr": "number",
    "acct": "account",
    "amt": "amount",
    "bal": "balance",
    "ref": "reference",
    "desc": "description",
}


@lru_cache(maxsize=20_000)
def words(text: str) -> frozenset[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).replace("#", " number ")
    found = (_SHORT.get(word, word) for word in re.findall(r"[^\W_]+", spaced.casefold()))
    kept = [
        word.removesuffix("s") if len(word) > 3 and not word.endswith(("ss", "us")) else word
        for word in found
    ]
    return frozenset([word for word in kept if word not in _FILLER] or kept)


class Likeness:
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

    def about(self, name: str, goal: str) -> float:
        """How much a short name has to do with a sentence."""
        mine = words(name)
        covered = len(mine & words(goal)) / len(mine) if mine else 0.0
        return 0.5 * covered + 0.5 * self.cosine(name, goal) if self._embed else 0.7 * covered


def _plain(text: str) -> str:
    return text.replace("_", " ")[:300]


def _joined(text: str) -> str:
    return re.sub(r"[\W_]", "", text.casefold())


def load_likeness(model: str, say: Callable[[str], None]) -> Likeness:
    try:
        return Likeness(model, _embedder(model))
    except Exception as error:  # noqa: BLE001 - the hub and the runtime fail in many ways, and all end the same
        say(
            f"The embedding model {model} could not be loaded ({type(error).__name__}), so moves are ranked by words."
        )
        return Likeness()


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
