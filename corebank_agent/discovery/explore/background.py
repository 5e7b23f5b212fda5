"""Learns which requests a page sends by itself, and which of those no step should wait for."""

from __future__ import annotations

import asyncio
import re
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

from corebank_agent.replay import load_errors
from corebank_agent.replay.request_patterns import ignored_patterns, matcher, unawaited
from corebank_agent.screen.payload import Payload
from corebank_agent.surface.calls import each_call
from corebank_agent.surface.protocol import ERROR_REPLY, Focus, Surface
from corebank_agent.surface.requests import Held

T = TypeVar("T")
# A request that is still open after this long is taken for a long poll.
LONG_POLL_SECONDS = 8.0
LOOKS = 4


class Background:
    """`requests` is sealed as a capability's `background`, and the other sets under their own names."""

    def __init__(self, session: Surface, template: Callable[[str], str]) -> None:
        self.requests: set[str] = set()
        self.unawaited: set[str] = set()
        self.may_fail: set[str] = set()
        self.usual_errors: set[str] = set()
        self._session, self._template = session, template
        self._shapes: dict[str, set[frozenset[str]]] = defaultdict(set)
        self._said: set[tuple[str, frozenset[tuple[str, str]]]] = set()
        self._with_inputs: set[str] = set()

    def passed(self, request: Held, payload: Payload, carries_an_input: bool) -> None:
        """Note a request other than a GET that was let go as harmless."""
        for name in map(self._template, each_call(request.named)):
            self._shapes[name].add(_shape(payload))
            self._said.update([] if carries_an_input else [(name, _words(payload))])
            self._with_inputs.update([name] * carries_an_input)

    def has_passed(self, request: str) -> bool:
        return all(self._template(each) in self._shapes for each in each_call(request))

    def covers(self, request: Held, payload: Payload, carries_an_input: bool) -> bool:
        """Whether this is the page's own request once more. Its name is not enough, since a write may share
        that: it must carry no input, and say what such a request has said before."""
        if not matcher(self.requests)(request.named):
            return False
        names = [name for name in map(self._template, each_call(request.named)) if name in self._shapes]
        as_before = all((name, _words(payload)) in self._said for name in names)
        return request.is_read or (as_before and not carries_an_input)

    def add(self, requests: Iterable[str]) -> None:
        self.requests.update(map(self._template, requests))
        patterns = ignored_patterns(unawaited(self.requests, self.unawaited))
        if sorted(patterns) != sorted(self._session.focus.ignored):
            self._session.set_focus(Focus(ignored=patterns))

    async def without_long_polls(self, action: Awaitable[T]) -> T:
        """Await an action that is no write, and give up on each request that it leaves open for long."""

        async def watch() -> None:
            since: dict[str, float] = {}
            while True:
                await asyncio.sleep(LONG_POLL_SECONDS / LOOKS)
                pending, now = await self._session.pending(), time.monotonic()
                since = {each: since.get(each, now - LONG_POLL_SECONDS / LOOKS) for each in pending}
                self._stop_awaiting(each for each in since if now - since[each] >= LONG_POLL_SECONDS)

        watcher = asyncio.create_task(watch())
        try:
            return await action
        finally:
            watcher.cancel()

    def learn(self, sent: Iterable[str], failures: Iterable[tuple[str, int]], has_inputs: bool) -> None:
        """After a step. A request that fails on a working screen does not matter to the task, but a POST
        that fails once an input has been given may be the one that brings the answer.

        It is still waited for, since a page goes on with its work when the failure comes.
        """
        network = self._session.network
        # It was only slow, or failed only once, or its address also serves the task.
        self.unawaited -= set(map(self._template, network.answered))
        self.may_fail -= {self._template(each) for each in sent if each not in network.polls}
        for request, status in failures:
            lasting = status not in (*load_errors.TRANSIENT, 401)
            if status == ERROR_REPLY:
                self.usual_errors.update(map(self._template, each_call(request)))
            elif " http" in request:
                self.add([request])
            elif lasting and (request.startswith("GET ") or not has_inputs):
                self.may_fail.update(map(self._template, each_call(request)))
        self.unawaited = set(filter(self._tells_nothing, self.unawaited))
        self.may_fail = set(filter(self._tells_nothing, self.may_fail))
        self.add(filter(self.has_passed, network.polls))

    def _stop_awaiting(self, requests: Iterable[str]) -> None:
        calls = [each for batch in requests for each in each_call(batch)]
        posts = [
            each for each in calls if self.has_passed(each) and self._tells_nothing(self._template(each))
        ]
        self.unawaited.update(map(self._template, posts))
        self.add([*unawaited(calls), *posts])

    def _tells_nothing(self, name: str) -> bool:
        return name not in self._with_inputs and len(self._shapes.get(name, ())) <= 1


def _shape(payload: Payload) -> frozenset[str]:
    """The outermost fields, apart from a list's positions."""
    tops = (next((part for part in name.split(".") if not part.isdigit()), "") for name in payload.data())
    return frozenset(tops)


def _words(payload: Payload) -> frozenset[tuple[str, str]]:
    """The fields without their counters, times and tokens."""
    fields = ((name, text) for name, texts in payload.data().items() for text in texts)
    return frozenset(
        (re.sub(r"\d+", "", name), "" if re.search(r"\d", text) else text) for name, text in fields
    )
