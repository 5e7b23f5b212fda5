"""Calls an OpenAI-compatible endpoint within the token budget, records the call and validates the reply."""

from __future__ import annotations

import asyncio
import os
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar
from urllib.parse import urlsplit

import openai
from pydantic import AliasPath, BaseModel, Field, ValidationError

from corebank_agent.errors import CorebankError
from corebank_agent.evidence.ledger import Ledger
from corebank_agent.screen.view import CHARACTERS_PER_TOKEN
from corebank_agent.settings import DEFAULT_MODEL, Settings

Reply = TypeVar("Reply", bound=BaseModel)
Schema = dict[str, Any]

OPENAI = "https://api.openai.com/v1"
# The reply caps to try when an endpoint has no room for the one that is set.
SMALLER_REPLIES = (4096, 1024)
SHORTEST_REPLY = 256
_TOO_LONG = re.compile(
    r"context|too (long|large|many tokens)|max\w*tokens.*(at most|less than|<=)", re.IGNORECASE
)
_UNKNOWN_MODEL = {400: r"model.*(not.found|exist)|(unknown|invalid).model", 404: r"\b(model|deployment)\b"}
MAX_ATTEMPTS = 3
# A shorter key is a dummy for a local server. Redacting it would remove an ordinary word from screens.
SHORTEST_KEY = 12
# Features that an endpoint may not support, and the words in its error that say so.
_OPTIONAL = {
    "temperature": "temperature",
    "max_completion_tokens": "max_completion_tokens",
    "json_schema": "response.?format|schema|structured|grammar",
    "json_object": "response.?format|json",
}


def strict_object(**properties: Schema) -> Schema:
    """The schema of an object as strict mode needs it: every property required, and no others."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


@dataclass(frozen=True)
class Question(Generic[Reply]):
    """The texts must spell out the reply's form, since some endpoints never show the model the schema."""

    system: str
    user: str
    schema: Schema
    reply: type[Reply]


class Malformed(CorebankError):
    """No reply could be used. The model may still manage a simpler question."""


class TooLong(CorebankError):
    """The prompt does not fit the model's context. A shorter one may."""

    def __init__(self, why: str) -> None:
        super().__init__("llm_failed", f"{why} Give the model a larger context, or set COREBANK_LLM_MENU.")


class Endpoint:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._url = os.environ.get("OPENAI_BASE_URL") or OPENAI
        self._key = os.environ.get("OPENAI_API_KEY", "").strip()
        if not self._key and self._url == OPENAI:
            raise CorebankError(
                "llm_not_configured",
                "The llm planner needs OPENAI_API_KEY, or OPENAI_BASE_URL for an endpoint of your own. "
                "--planner local needs neither.",
            )
        if not re.fullmatch(r"https?://[^/\s]+\S*", self._url):
            raise CorebankError(
                "llm_not_configured", "OPENAI_BASE_URL must be a URL, such as http://127.0.0.1:8080/v1."
            )
        self.provider = urlsplit(self._url).netloc.rpartition("@")[2]
        self.model: str | None = None
        self.calls = self.tokens = 0
        self._reply_tokens = settings.llm_reply_tokens
        self._unsupported: set[str] = set()
        # A model that reasons takes no temperature.
        if settings.llm_model == DEFAULT_MODEL or settings.llm_reasoning_effort not in (None, "none"):
            self._unsupported.add("temperature")

    async def ask(
        self,
        question: Question[Reply],
        ledger: Ledger,
        shown: Callable[[str], str],
        check: Callable[[Reply], str | None] = lambda _: None,
    ) -> tuple[Reply, str]:
        """Return the reply and the file that holds its prompt. An unusable reply is asked for again."""
        if len(self._key) >= SHORTEST_KEY:
            ledger.redactor.add(self._key, "api_key")
        system, again = shown(question.system), ""
        for _ in range(MAX_ATTEMPTS):
            user = shown(question.user + again)
            text, prompt, cut = await self._call(system, user, question.schema, ledger)
            try:
                reply = question.reply.model_validate_json(_object_in(text))
                fault = check(reply)
            except ValidationError as error:
                first = error.errors()[0]
                fault = f"{'.'.join(map(str, first['loc'])) or 'reply'}: {first['msg']}."
                if cut:
                    fault = "it was cut off at its limit of tokens (COREBANK_LLM_REPLY_TOKENS)."
            if not fault:
                return reply, prompt
            again = f"\nYour last reply was unusable ({fault}) Reply with the JSON object alone."
        advice = "Try a stronger model (COREBANK_LLM_MODEL)."
        raise Malformed("llm_malformed_reply", f"The model's reply could not be used: {fault} {advice}")

    async def _call(self, system: str, user: str, schema: Schema, ledger: Ledger) -> tuple[str, str, bool]:
        """Return the reply, its prompt's file, and whether the reply was cut off."""
        settings = self._settings
        estimate = len(system + user) // CHARACTERS_PER_TOKEN
        room = settings.discovery_max_tokens - self.tokens - estimate
        if room <= 0:
            raise CorebankError(
                "llm_budget_spent",
                f"{self.calls} calls have used {self.tokens} tokens, and the next would pass the limit of "
                f"{settings.discovery_max_tokens} (COREBANK_DISCOVERY_MAX_TOKENS).",
            )
        if context := settings.llm_context_tokens:
            if estimate + min(SHORTEST_REPLY, context // 4) > context:
                raise TooLong(f"The prompt does not fit in {context} tokens (COREBANK_LLM_CONTEXT_TOKENS).")
            room = min(room, context - estimate)
        self.calls += 1
        prompt = ledger.file(
            f"prompts/{self.calls:03}.txt", f"[system]\n{system}\n\n[user]\n{user}\n".encode()
        )
        started = time.monotonic()
        try:
            async with asyncio.timeout(settings.llm_timeout):
                answer = await self._send(system, user, schema, room)
        except (openai.APIError, TimeoutError, ValidationError) as error:
            raise self._explained(error, ledger) from None
        text = answer.text or ""
        # An endpoint that reports no usage must still run into the limit.
        reported = answer.prompt_tokens + answer.completion_tokens
        self.tokens += reported or estimate + len(text) // CHARACTERS_PER_TOKEN
        self.model = answer.model or settings.llm_model
        ledger.row(
            "model_call",
            actor="planner",
            model=self.model,
            provider=self.provider,
            request_id=answer.id,
            prompt_tokens=answer.prompt_tokens,
            completion_tokens=answer.completion_tokens,
            latency_ms=round((time.monotonic() - started) * 1000),
            scripted=False,
            prompt=prompt,
            reply=text,
            finish_reason=answer.finish_reason,
        )
        if answer.refusal or answer.finish_reason == "content_filter":
            why = self._without_secrets(answer.refusal or "a content filter stopped it.", ledger)
            raise CorebankError("llm_refused", f"The model {self.model} declined to answer: {why}")
        cut = answer.finish_reason == "length"
        if cut and not text.strip():
            raise CorebankError(
                "llm_reply_cut_off",
                "The model used up its reply's tokens before it answered. "
                "Raise COREBANK_LLM_REPLY_TOKENS, or lower COREBANK_LLM_REASONING_EFFORT.",
            )
        return text, prompt, cut

    async def _send(self, system: str, user: str, schema: Schema, room: int) -> _Completion:
        """Send the request, and again without each feature or reply size that the endpoint refuses."""
        messages = [{"role": "system", "content": system}, {"role": "user", "content": user}]
        client = openai.AsyncOpenAI(base_url=self._url, api_key=self._key or "none", timeout=None)
        async with client:
            while True:
                most = min(room, self._reply_tokens)
                request: dict[str, Any] = self._request(schema, most) | {"messages": messages}
                try:
                    raw = await client.chat.completions.with_raw_response.create(**request)
                    break
                except (openai.BadRequestError, openai.UnprocessableEntityError) as refusal:
                    if not self._ask_for_less(refusal.message, most):
                        raise
        answer = _Completion.model_validate_json(raw.text)
        answer.id = raw.headers.get("x-request-id") or answer.id
        return answer

    def _ask_for_less(self, refusal: str, most: int) -> bool:
        if _TOO_LONG.search(refusal):
            smaller = next((each for each in SMALLER_REPLIES if each < most), None)
            self._reply_tokens = smaller or self._reply_tokens
            return smaller is not None
        for feature, words in _OPTIONAL.items():
            if feature not in self._unsupported and re.search(words, refusal, re.IGNORECASE):
                self._unsupported.add(feature)
                return True
        return False

    def _request(self, schema: Schema, most: int) -> dict[str, Any]:
        unsupported = self._unsupported
        request: dict[str, Any] = {"model": self._settings.llm_model}
        request["max_tokens" if "max_completion_tokens" in unsupported else "max_completion_tokens"] = most
        if effort := self._settings.llm_reasoning_effort:
            request["reasoning_effort"] = effort
        if "temperature" not in unsupported:
            request["temperature"] = 0
        if "json_schema" not in unsupported:
            strict = {"name": "reply", "strict": True, "schema": schema}
            request["response_format"] = {"type": "json_schema", "json_schema": strict}
        elif "json_object" not in unsupported:
            request["response_format"] = {"type": "json_object"}
        return request

    def _explained(self, error: Exception, ledger: Ledger) -> CorebankError:
        where, model = self.provider, self._settings.llm_model
        if isinstance(error, TimeoutError):
            limit = f"{self._settings.llm_timeout:g} s (COREBANK_LLM_TIMEOUT)"
            return CorebankError("llm_timeout", f"{where} did not answer within {limit}.")
        if isinstance(error, openai.APIConnectionError):
            return CorebankError("llm_unreachable", f"{where} cannot be reached. Check OPENAI_BASE_URL.")
        no_endpoint = (
            f"{where} does not answer as a chat completions endpoint. OPENAI_BASE_URL usually ends in /v1."
        )
        if not isinstance(error, openai.APIStatusError):
            return CorebankError("llm_unreachable", no_endpoint)
        status, body = error.status_code, error.body
        words = str(body.get("message") or body if isinstance(body, dict) else body or "nothing")
        said = f"It answered HTTP {status}: {self._without_secrets(words, ledger)}"
        says_so = status in _UNKNOWN_MODEL and re.search(_UNKNOWN_MODEL[status], words, re.IGNORECASE)
        names_it = says_so or (status == 404 and model in words)
        is_a_page = status == 404 and "<html" in words.casefold()
        if error.code == "model_not_found" or error.param == "model" or (names_it and not is_a_page):
            advice = f"Name another in COREBANK_LLM_MODEL. {said}"
            return CorebankError("llm_model_unknown", f"{where} does not offer the model {model}. {advice}")
        if status in (401, 403):
            return CorebankError("llm_key_refused", f"{where} refused the key. Check OPENAI_API_KEY. {said}")
        if status == 429:
            return CorebankError(
                "llm_rate_limited", f"{where} is over its rate limit or quota, also after retries. {said}"
            )
        if status in (404, 405):
            return CorebankError("llm_unreachable", f"{no_endpoint} {said}")
        if status == 413 or (status in (400, 422, 500) and _TOO_LONG.search(words)):
            return TooLong(f"{where} has no room for the prompt. {said.rstrip('.')}.")
        return CorebankError("llm_failed", f"{where} could not answer. {said}")

    def _without_secrets(self, text: str, ledger: Ledger) -> str:
        """An endpoint often quotes the ends of a key, which the redactor would not recognise."""
        secrets = [each for each in (self._key, urlsplit(self._url).password) if each]
        ends = [end for each in secrets if len(each) >= SHORTEST_KEY for end in (each[:4], each[-4:])]
        words = (
            "[key]"
            if word.strip(".,:;'\"`") in secrets or "***" in word or any(end in word for end in ends)
            else word
            for word in ledger.redactor.text(text).split()
        )
        return " ".join(words)[:300]


class _Choice(BaseModel):
    message: dict[str, Any]


class _Completion(BaseModel):
    """The client does not check what comes back, and compatible endpoints leave out much."""

    id: str | None = None
    model: str | None = None
    choices: list[_Choice]
    text: str | None = Field(None, validation_alias=AliasPath("choices", 0, "message", "content"))
    refusal: str | None = Field(None, validation_alias=AliasPath("choices", 0, "message", "refusal"))
    finish_reason: str | None = Field(None, validation_alias=AliasPath("choices", 0, "finish_reason"))
    prompt_tokens: int = Field(0, validation_alias=AliasPath("usage", "prompt_tokens"))
    completion_tokens: int = Field(0, validation_alias=AliasPath("usage", "completion_tokens"))


def _object_in(text: str) -> str:
    """Without an enforced schema, models wrap the object in thoughts, prose or a code fence."""
    text = text.rpartition("</think>")[2]
    return text[text.find("{") : text.rfind("}") + 1] or text
