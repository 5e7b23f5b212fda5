"""What an approver is shown, and what the approval is bound to."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Mapping

from corebank_agent.control.gates import Ask
from corebank_agent.control.gestures import Gesture
from corebank_agent.control.supervisor import Approval
from corebank_agent.screen.conditions import is_prose
from corebank_agent.screen.places import shown_values

_CLOCK = re.compile(r"\b\d{1,2}:\d{2}(:\d{2})?( ?[AP]M)?\b", re.IGNORECASE)
_COUNTDOWN = re.compile(r"\b\d+ ?(?=(s|secs?|seconds?|mins?|minutes?)\b)", re.IGNORECASE)


class WouldSend(Exception):
    """A dry run has reached its write."""

    def __init__(self, approval: Approval) -> None:
        self.approval = approval


def approval_for(
    gesture: Gesture, ask: Ask, capability: str, content_hash: str, inputs: Mapping[str, str]
) -> Approval:
    frame = gesture.frame
    shown = shown_values(frame) if frame else {}
    # Only a clock or a countdown may move on. A message that was not there before may not.
    prose = [node.name for node in frame.nodes if is_prose(node)] if frame else []
    messages = [_COUNTDOWN.sub("", text) for text in prose]
    screen: object = [shown, messages]
    verb = "Call" if gesture.tool else gesture.kind.capitalize()
    if gesture.tool:
        # The application versions its own offer, and the rest of its screen may change all the while.
        screen = dict(gesture.tool.arguments)
        shown |= {name: str(value) for name, value in gesture.tool.arguments.items()}
    bound = json.dumps([content_hash, gesture.step, gesture.control, sorted(inputs.items()), screen])
    digest = hashlib.sha256(_CLOCK.sub("", bound).encode()).hexdigest()
    action = f'{verb} "{gesture.control}"' if gesture.control else verb
    return Approval(digest, capability, gesture.step, action, dict(inputs), shown, ask.reason, ask.approvers)
