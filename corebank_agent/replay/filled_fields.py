"""The fields and lists that a run has filled, and the check that they still hold their values."""

from __future__ import annotations

from dataclasses import dataclass, field

from corebank_agent.capability.schema import Click, Fill, GridAnchor, Press, Step, Target
from corebank_agent.errors import Stop
from corebank_agent.replay.step_inputs import check_kept
from corebank_agent.screen import entries
from corebank_agent.screen.entered_rows import ListEntry
from corebank_agent.screen.popups import same_node
from corebank_agent.screen.resolver import candidates
from corebank_agent.screen.snapshot import SUBMIT, Node, Snapshot
from corebank_agent.screen.templates import Bindings
from corebank_agent.screen.wording import describe_target


@dataclass
class Filled:
    """A field and the text that it was given. It is `checked` once the text was seen to stay in it."""

    action: Fill
    text: str
    node: Node
    checked: bool = False
    written: bool = False
    """A write has been made since, after which its form may be made ready for the next."""

    def now(self, snapshot: Snapshot) -> Node | None:
        """The same field in a later snapshot, even if the server has drawn the form again."""
        frames, css = snapshot.scope(self.node.frame.name)[0], self.node.extra.get("css")
        named = [node for frame in frames for node in frame.nodes if css and node.extra.get("css") == css]
        return named[0] if len(named) == 1 else same_node(self.node, snapshot)


@dataclass
class FilledFields:
    fields: list[Filled] = field(default_factory=list)
    lists: dict[str, ListEntry] = field(default_factory=dict)
    """The lists that tables have gone into, by the step that entered each."""
    unsent: set[str] = field(default_factory=set)
    """The steps whose lists have not been submitted yet."""
    holds_requests: bool = True

    def note(self, step: Step, node: Node, text: str) -> None:
        """Take account of a step that has been taken."""
        action = step.action
        if isinstance(action, Fill):
            self.fields = [each for each in self.fields if each.action.target != action.target]
            self.fields.append(Filled(action, text, node, checked=action.picks is not None))
        elif isinstance(action, Click | Press):
            for each in self.fields:
                each.checked, each.written = True, each.written or step.writes
            self.unsent = self.unsent if step.risk == "safe" else set()

    def check(self, step: Step, control: Node, snapshot: Snapshot, bindings: Bindings) -> None:
        """A filled field must hold its value at the next click or key, and again when its form is sent."""
        sends = control.has(SUBMIT) or step.risk != "safe"
        for name in self.unsent & self.lists.keys() if sends else ():
            self.lists[name].check_if_shown(snapshot)
        for each in self.fields:
            # Where no request can be checked, a write may send any field of its window, as a menu's does.
            unseen = not self.holds_requests and each.node.frame.document == control.frame.document
            if each.checked and not (sends and (unseen or _form_of(each.node) == _form_of(control))):
                continue
            nodes, _ = candidates(each.action.target, snapshot, bindings, ())
            if each.action.target.blank and (used := each.now(snapshot)):
                nodes = [used]
            if len(nodes) != 1:
                # A key can stop matching because of what was typed. The field is then still where it was.
                was = each.node
                frames = [frame for frame in snapshot.frames if frame.document == was.frame.document]
                there = [node for frame in frames for node in frame.nodes[was.index :][:1]]
                nodes = [node for node in there if (node.extra, node.role) == (was.extra, was.role)]
            if (
                nodes
                and each.written
                and (nodes[0].value, nodes[0].flags) == (each.node.value, each.node.flags)
            ):
                continue
            if nodes:
                check_kept(each.action, each.text, nodes[0], bindings)
            elif not each.checked:
                wanted = f"the {describe_target(each.action.target, bindings)} still filled"
                raise Stop("value_not_kept", wanted, "it gone")

    def on_a_free_line(
        self, target: Target, node: Node, snapshot: Snapshot, bindings: Bindings, never_handed_over: bool
    ) -> Node:
        """What discovery put on a blank line goes past any saved ones, and all of it onto the same line."""
        for each in (each for each in self.fields if each.action.target.blank):
            usual, used = candidates(each.action.target, snapshot, bindings, ())[0], each.now(snapshot)
            if used and len(usual) == 1 and usual[0] is not used and entries.same_line(usual[0], node):
                if moved := entries.same_place(node, used):
                    return moved
                raise entries.row_in_use(node)
        # After a take-over, what the line holds may be this run's own values, typed by the person.
        if not (target.blank and never_handed_over) or isinstance(target.anchor, GridAnchor):
            return node
        if free := entries.free_line_for(node, [each.node for each in self.fields]):
            return free
        raise entries.row_in_use(node)


def _form_of(node: Node) -> tuple[int, int | None]:
    return node.frame.document, node.extra.get("form")
