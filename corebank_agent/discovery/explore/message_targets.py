"""Makes targets that find a whole message by its words, so that it can be read as an output."""

from __future__ import annotations

import re

from corebank_agent.capability.schema import Scope, Target, TargetName
from corebank_agent.screen.describe import without_numbers
from corebank_agent.screen.resolver import candidates
from corebank_agent.screen.snapshot import Node, Snapshot
from corebank_agent.screen.templates import Bindings, pieces

# Quoted text, or text capitalised in mid-sentence, is usually record data, so it becomes a wildcard.
_NAMES = re.compile(r"(?<=[\"“«])[^\"”»{}]+(?=[\"”»])|(?<=[a-z] )[A-Z][\w'’-]*(?: [A-Z][\w'’-]*)*")


def message_targets(node: Node, snapshot: Snapshot, bindings: Bindings) -> list[Target]:
    template = without_numbers(bindings.template_of(node.name))
    targets = []
    for form in filter(_is_a_sentence, dict.fromkeys([_NAMES.sub("*", template), template])):
        name = TargetName(value=form, match="template")
        target = Target(role="text", name=name, scope=Scope(frame=node.frame.name))
        found, rung = candidates(target, snapshot, bindings, ())
        if found == [node]:
            targets.append(target.model_copy(update={"recorded_strategy": rung}))
    return targets


def _is_a_sentence(template: str) -> bool:
    """A lone word is a value. A target made of it would find only the example's own value."""
    fixed = " ".join(text for kind, text in pieces(template) if kind == "text")
    count = len(re.findall(r"[^\W\d]{2,}", fixed))
    return count > 2 or (count > 0 and template.endswith((".", "!", "。"))) or (count > 1 and "{" in template)
