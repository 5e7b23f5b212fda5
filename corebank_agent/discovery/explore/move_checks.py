"""Checks on the moves of every planner: no write in a read, no misplaced secret, no wrong answer."""

from __future__ import annotations

from dataclasses import replace

from corebank_agent.capability.schema import CallTool, Press, Read, ReadTable
from corebank_agent.capability.values import date_format
from corebank_agent.discovery import answers, risk
from corebank_agent.discovery.explore import move_steps
from corebank_agent.discovery.moves import IllegalMove
from corebank_agent.discovery.task import Task
from corebank_agent.discovery.trail import Planned, Taken, Trail, placed
from corebank_agent.errors import CorebankError
from corebank_agent.screen import layout, reading
from corebank_agent.screen.snapshot import PASSWORD, Node, Snapshot
from corebank_agent.screen.templates import Bindings


def allowed(planned: Planned, node: Node | None, task: Task, trail: Trail, tool_writes: bool) -> Planned:
    """Return the step, marked irreversible if it may be the write, or raise `IllegalMove`."""
    looks_up = node is not None and risk.in_site_search(node, trail)
    if looks_up and task.writes and placed(trail) and planned.inputs - placed(trail):
        raise IllegalMove("That is the site-wide search box. Put this input in the form that writes.")
    if looks_up and planned.step.risk == "irreversible":
        raise IllegalMove("That is the site-wide search, which writes nothing. Do not mark it as the write.")
    if (risk.may_be_the_write(planned, node, task, trail) and not looks_up) or tool_writes:
        planned = replace(planned, step=planned.step.model_copy(update={"risk": "irreversible"}))
    if not task.writes and (planned.step.risk == "irreversible" or _may_save(planned, node, task, trail)):
        if node and risk.may_be_called_a_read(risk.pressed_control(planned, node), task):
            way = "If you are sure that it changes no data, make the move again, marked as only_reads."
        else:
            way = "Find another way. If it changes no data, the task must list it under `only_reads`."
        raise IllegalMove(f"That looks like a write, but the task lacks `writes: true`. {way}")
    is_password = node is not None and node.has(PASSWORD)
    if planned.secret and placed(trail) and not (is_password or move_steps.is_code(planned.secret)):
        raise IllegalMove("After sign-on, a secret may be typed only into a password field.")
    return planned


def _may_save(planned: Planned, node: Node | None, task: Task, trail: Trail) -> bool:
    action = planned.step.action
    entered = isinstance(action, Press) and action.key == "Enter"
    button = node and (
        risk.default_button(node) if entered else node if action.type in ("click", "double_click") else None
    )
    filled = [taken.node for taken in trail if taken.node and not taken.planned.reads]
    return button is not None and risk.may_save(button, filled, task)


def tool_may_write(planned: Planned, snapshot: Snapshot, task: Task, trusts_page: bool) -> bool:
    action = planned.step.action
    if not isinstance(action, CallTool):
        return False
    offer = next(tool for frame in snapshot.frames for tool in frame.tools if tool["name"] == action.name)
    consequence = offer.get("consequence")
    if trusts_page and consequence:
        return bool(consequence == "irreversible")
    named = risk.suggests_write(action.name) or action.name in task.irreversible
    return consequence == "irreversible" or named


def read_value(action: Read, node: Node, task: Task, bindings: Bindings) -> object:
    """The value at a node, typed as in a result and not redacted."""
    spec, text = task.outputs[action.output], reading.text_at(action.target, node, bindings)
    if spec.type == "date" and not spec.format:
        spec = spec.model_copy(update={"format": date_format(text, bindings.locale)})
    return reading.typed(text, spec, bindings.locale, f"for {action.output}")


def check_answer(taken: Taken, task: Task, bindings: Bindings) -> None:
    """Raises `IllegalMove` for a read that contradicts the task."""
    action = taken.step.action
    if not isinstance(action, Read | ReadTable) or (answer := task.outputs[action.output].example) is None:
        return
    spec, value = task.outputs[action.output], taken.value
    if isinstance(action, Read) and spec.sensitive and taken.node:
        value = read_value(action, taken.node, task, bindings)  # the trail has it redacted
    if isinstance(answer, answers.TableAnswer):  # sensitive columns are left for the proof to compare
        shown = {name for name, column in spec.columns.items() if not (spec.sensitive or column.sensitive)}
        rows = [{name: text for name, text in row.items() if name in shown} for row in answer.includes]
        answer = answer.model_copy(update={"includes": rows})
    whole = not getattr(value, "truncated", False)
    if fault := answers.contradiction(action.output, spec, answer, value, whole):
        raise IllegalMove(f"{fault} Read it from another place, or give up if the task's example is wrong.")


def check_sign_on(trail: Trail, task: Task) -> None:
    """A refused password or code ends discovery, since the search would retry it until the account locks."""
    taken = trail[-1]
    if taken.node is None or not taken.step.sends:
        return
    form = taken.node.frame
    passwords = (each.node for each in trail if each.node and each.node.has(PASSWORD))
    sent_password = any(field.frame.document == form.document for field in passwords)
    still_asks = any(node.has(PASSWORD) and node.frame.name == form.name for node in taken.after.nodes())
    unsent = set(task.secrets) - {each.planned.secret for each in trail}
    if sent_password and still_asks and not any(map(move_steps.is_code, unsent)):
        raise sign_on_refused()
    for each in trail[-3:-1] if not placed(trail) else ():
        field = each.node if move_steps.is_code(each.planned.secret or "") else None
        if field and field.frame.document == form.document:
            # A new page that asks for the code again, or a return to a password that was already sent.
            fresh = (node for node in taken.after.nodes() if node.frame.document != form.document)
            again = any(
                node.role == field.role and layout.name_of(node) == layout.name_of(field) for node in fresh
            )
            if again or (still_asks and not unsent):
                raise sign_on_refused()


def sign_on_refused() -> CorebankError:
    message = "The application refused the credentials. They were tried once. Check the secrets."
    return CorebankError("sign_on_refused", message)
