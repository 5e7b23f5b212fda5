"""The capability document, format 1.

Text that is matched against a screen is a template: `{name}` stands for an input and `*` for any text.
A backslash makes the next character literal.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Annotated, Any, Literal, get_args

from pydantic import BeforeValidator, Discriminator, Field, Tag, field_validator

from corebank_agent.capability.carried import Carried
from corebank_agent.capability.confirmation import Confirmation
from corebank_agent.capability.model import Model as Model
from corebank_agent.capability.model import Name as Name
from corebank_agent.capability.paging import Paging
from corebank_agent.capability.shortcuts import KEY_PATTERN

FORMAT = 1
MAX_ROWS = 10_000
ID_PATTERN = r"^[a-z][a-z0-9_]*(\.[a-z][a-z0-9_]*)*$"

Risk = Literal["safe", "elevated", "irreversible"]
Rung = Literal["semantic_exact", "semantic_normalized", "structural_anchor", "alias", "other_frame"]
ScalarType = Literal[
    "string", "integer", "decimal", "money", "percent", "date", "time", "datetime", "boolean", "enum"
]
Relation = Literal["row_of", "below"]
Role = Literal["link", "button", "textbox", "combobox", "checkbox", "radio", "file", "cell", "text"]

RISKS: tuple[Risk, ...] = get_args(Risk)
RUNGS: tuple[Rung, ...] = get_args(Rung)

Texts = Annotated[
    list[str],
    BeforeValidator(
        lambda said: [said] if isinstance(said, str) else said, json_schema_input_type=list[str] | str
    ),
]
_CURRENCY = "The currency marks that an amount may have, or `any`. Discovery seals those that it saw."


class InputSpec(Model):
    type: ScalarType | Literal["table", "file"] = "string"
    description: str = ""
    pattern: str | None = Field(
        default=None, description="A regular expression that the whole value must match."
    )
    values: list[str] = Field(default=[], description="The choices of an enum.")
    format: str | None = Field(
        default=None, description="How the application wants a date or a time typed, as for strftime."
    )
    currency: Texts | None = Field(default=None, description=_CURRENCY)
    optional: bool = False
    sensitive: bool = False
    columns: dict[Name, InputSpec] = Field(default={}, description="The columns of a table.")
    max_rows: int = Field(
        default=MAX_ROWS, ge=1, le=MAX_ROWS, description="The most rows that a table takes."
    )

    @field_validator("columns", mode="before", json_schema_input_type=dict[Name, dict[str, Any] | ScalarType])
    @classmethod
    def _types_alone(cls, said: Any) -> Any:
        if not isinstance(said, dict):
            return said
        return {name: {"type": each} if isinstance(each, str) else each for name, each in said.items()}

    @property
    def holds_sensitive(self) -> bool:
        return self.sensitive or any(column.sensitive for column in self.columns.values())


class ColumnSpec(Model):
    type: ScalarType = "string"
    description: str = ""
    values: list[str] = Field(default=[], description="The choices of an enum.")
    format: str | None = Field(
        default=None, description="How the application shows a date or a time, as for strptime."
    )
    currency: Texts | None = Field(default=None, description=_CURRENCY)
    negative: Literal["CR", "DR"] | None = Field(
        default=None, description="Which mark makes an amount negative."
    )
    empty: Texts = Field(default=[], description="The texts that stand for a blank.")
    optional: bool = Field(default=False, description="A blank is null, instead of a stop.")
    sensitive: bool = False


class OutputSpec(ColumnSpec):
    type: ScalarType | Literal["table", "file"] = "string"  # type: ignore[assignment]
    columns: dict[Name, ColumnSpec] = Field(default={}, description="The columns of a table.")
    max_pages: int = Field(default=20, ge=1, le=1000, description="The most pages of a table that are read.")


class InputRef(Model):
    input: Name = Field(alias="$input")


class SecretRef(Model):
    secret: Name = Field(alias="$secret")


class CodeRef(Model):
    """A one-time code: made from this TOTP secret or, where that is not set, asked of a person."""

    totp: Name = Field(alias="$totp")


class TextWithInputs(Model):
    """Text in which `{name}` stands for an input. A plain value is typed as it stands, braces and all."""

    text: str = Field(alias="$text")


def _key_among(*keys: str) -> Discriminator:
    """Tell the members of a union apart by the key that only one of them has."""

    def tag(value: Any) -> str | None:
        if isinstance(value, str):
            return "literal"
        present = value if isinstance(value, dict) else getattr(type(value), "model_fields", ())
        return next((key for key in keys if key in present or f"${key}" in present), None)

    message = f"Expected a mapping with one of the keys {', '.join(keys)}"
    return Discriminator(tag, custom_error_type="unknown_kind", custom_error_message=message)


Value = Annotated[
    Annotated[str, Tag("literal")]
    | Annotated[InputRef, Tag("input")]
    | Annotated[SecretRef, Tag("secret")]
    | Annotated[CodeRef, Tag("totp")]
    | Annotated[TextWithInputs, Tag("text")],
    _key_among("input", "secret", "totp", "text"),
]


class TargetName(Model):
    value: str
    match: Literal["exact", "template"] = "exact"


class Scope(Model):
    frame: str = "top"
    container: str | None = Field(
        default=None, description="The title or data-ui name of the section around it."
    )


class LabelAnchor(Model):
    """The label that the node stands beside (`row_of`) or under (`below`)."""

    relation: Relation
    text: str


class GridAnchor(Model):
    """The row that holds `key`, in `key_column` if the grid has headers, and the node's own `column`."""

    relation: Literal["grid"]
    key: str
    key_column: str | None = None
    column: str | None = None


Anchor = Annotated[LabelAnchor | GridAnchor, Field(discriminator="relation")]


class Hints(Model):
    css: str | None = None


class Reading(Model):
    """How to separate a value from the rest of its cell."""

    without: list[str] = Field(default=[], description="The links after the value that are left out.")
    free_text: bool = Field(default=False, description="The value may contain a colon.")


class Target(Model):
    """One node. A `cell` is whatever holds the value at an anchor. A `text` is a sentence with `{value}`."""

    role: Role
    name: TargetName | None = None
    scope: Scope = Scope()
    anchor: Anchor | None = None
    reading: Reading | None = None
    blank: bool = Field(default=False, description="The field is taken in the first blank row of its list.")
    icon: list[str] = Field(
        default=[], description="The marks of a control that has no name. It has them all."
    )
    hints: Hints = Hints()
    fingerprint: str | None = None
    recorded_strategy: Rung = "semantic_exact"


class Click(Model):
    """`expand` opens a tree's item or a section, unless it is open."""

    type: Literal["click", "double_click", "right_click", "expand"]
    target: Target
    download: Name | None = Field(
        default=None, description="The output that takes the file this click downloads."
    )


class Drag(Click):
    type: Literal["drag"]  # type: ignore[assignment]
    onto: Target


class Hover(Model):
    type: Literal["hover"]
    target: Target


class Press(Model):
    type: Literal["press"]
    target: Target
    key: str = Field(pattern=KEY_PATTERN)


class Fill(Model):
    """Give a field a value. `check` takes true or false for a checkbox, and true for a radio button."""

    type: Literal["type", "select", "check", "upload"]
    target: Target
    value: Value
    picks: str | None = Field(
        default=None, description="The suggestion that must be picked after typing, such as `{payee}`."
    )


class EnterRows(Model):
    """Put each row of a table into a list: on the line that shows its `keys`, or else on a blank one."""

    type: Literal["rows"]
    input: Name
    scope: Scope = Scope()
    found_by: Literal["header", "label"] = Field(
        default="header", description="Whether columns go by the list's headers or by their fields' labels."
    )
    keys: dict[Name, str] = Field(default={}, description="The label of each column that finds a line.")
    columns: dict[Name, str] = Field(default={}, description="The label of each column that is filled in.")
    tick: str | None = Field(
        default=None, description="The label of the checkbox to tick. It is empty for a line's only one."
    )
    shows: dict[Name, str] = Field(
        default={}, description="How an option or a key shows a cell, if it has more text: a template."
    )
    picks: dict[Name, str] = Field(
        default={}, description="For a column whose field makes suggestions, the one to pick: a template."
    )
    prefilled: list[str] = Field(default=[], description="The labels of what a blank line comes filled in.")
    add: Target | None = Field(default=None, description="The control that adds a line when none is blank.")
    add_takes_row: bool = Field(
        default=False, description="`add` moves the row into the list, so it is pressed after every row."
    )
    hints: Hints = Hints()


class Read(Model):
    type: Literal["read"]
    target: Target
    output: Name
    placeholder: str | None = Field(
        default=None, description="What the page showed there until the value came."
    )


class ReadTable(Model):
    type: Literal["read_table"]
    scope: Scope = Scope()
    columns: dict[Name, str] = Field(description="The header of each column.", min_length=1)
    next: Target | None = Field(
        default=None, description="The control that leads to the next page, while there is one."
    )
    absent: str | None = Field(
        default=None, description="What the screen says when it leaves the table out for having no rows."
    )
    output: Name


class CallTool(Model):
    """An action that the page itself declares."""

    type: Literal["tool"]
    name: str
    scope: Scope = Scope()
    input_schema: dict[str, Any] = {}
    arguments: dict[str, Value] = {}


Action = Annotated[
    Click | Drag | Hover | Press | Fill | EnterRows | Read | ReadTable | CallTool, Field(discriminator="type")
]


class TextCheck(Model):
    """Some heading, message or other text reads like this, as a whole."""

    text: str
    frame: str = "top"


class TitleCheck(Model):
    title: str
    frame: str = "top"


class ValueCheck(Model):
    """The value at a place reads like `shows`."""

    at: Anchor
    shows: str
    frame: str = "top"
    container: str | None = None


class StatusCheck(Model):
    status: int
    frame: str = "top"


class NoRowCheck(Model):
    """A grid with this header has no row with `key`, or no rows at all if there is no key."""

    no_row: str
    key: str | None = None
    frame: str = "top"


Check = Annotated[
    Annotated[TextCheck, Tag("text")]
    | Annotated[TitleCheck, Tag("title")]
    | Annotated[ValueCheck, Tag("at")]
    | Annotated[StatusCheck, Tag("status")]
    | Annotated[NoRowCheck, Tag("no_row")],
    _key_among("text", "title", "at", "status", "no_row"),
]


class Screen(Model):
    shows: list[Check] = Field(default=[], description="The checks that identify this screen.")
    record: list[Check] = Field(default=[], description="The checks that it shows the requested record.")
    labels: list[str] = Field(default=[], description="Its labels. None of them is ever taken for a value.")
    remarks: list[str] | None = Field(
        default=None,
        description="The sentences that a page showed beside its answer or its write. If this is given, "
        "a new one may stop the run.",
    )
    seen_once: bool = Field(
        default=False, description="It comes after a write, so no proof has confirmed it."
    )


class Dialog(Model):
    kind: Literal["alert", "confirm", "prompt", "beforeunload"]
    text: str
    answer: Literal["accept", "dismiss"] = "accept"
    value: Value | None = Field(default=None, description="What a prompt is given.")


class Step(Model):
    id: Name
    screen: Name | None = Field(
        default=None, description="The precondition: the screen that this step acts on."
    )
    action: Action
    expect: Name | None = Field(default=None, description="The postcondition: the screen that it leads to.")
    risk: Risk = "safe"
    conditional: bool = Field(default=False, description="Skip this step unless its screen is showing.")
    dialogs: list[Dialog] = []
    sends: list[str] = Field(
        default=[], description="The requests other than GET that it made: method and path."
    )
    loads: list[str] = Field(default=[], description="The frames that it gives a new document.")
    carries: list[Carried] = Field(default=[], description="The fields of its request that hold the inputs.")
    opaque: bool = Field(
        default=False, description="Its request cannot be read, so only a read-back shows what was written."
    )
    confirmation: Confirmation | None = Field(
        default=None, description="What the application shows when this write succeeds."
    )
    ticks: dict[str, bool] = Field(
        default={},
        description="The boxes that no step sets, as they must stand. `LABEL = OPTION` is a list's choice.",
    )
    paging: Paging | None = Field(
        default=None, description="How the list that it reads or searches is paged."
    )
    silent: bool = Field(
        default=False,
        description="Discovery saw no confirmation of this write, so only a read-back can verify it.",
    )

    @property
    def writes(self) -> bool:
        return self.risk == "irreversible"

    @property
    def fills(self) -> bool:
        return isinstance(self.action, Fill | EnterRows)


class Outcome(Model):
    description: str = ""
    after: Name | None = Field(
        None, description="The step after which it can show. Without one, it shows before the first step."
    )
    screen: Name
    after_write: bool = False


class Recovery(Model):
    """`screen` dismisses a known interstitial, and the others start over."""

    id: Name
    when: Literal["transient_load", "session_expired", "left_over", "screen"]
    screen: Name | None = None
    steps: list[Step] = []
    max_attempts: int = Field(ge=1, le=10)
    backoff_ms: int = Field(ge=0, le=60_000, description="The first wait. It doubles with each attempt.")


class Cell(Model):
    """What a row shows in one column. `{value}` in `shows` stands for `output`."""

    column: str
    shows: str
    negated: bool = Field(default=False, description="It shows the amount with the opposite sign.")
    output: Name | None = None


class ListChange(Model):
    """The rows that a write adds to a list, one for each leg, or the row that it takes away."""

    scope: Scope = Scope()
    gains: list[list[Cell]] = []
    loses: list[Cell] = []
    newest_first: bool = Field(default=False, description="New rows appear at the top of the list.")
    next: Target | None = Field(default=None, description="The control that leads to the next page.")
    max_pages: int = Field(default=20, ge=1, le=1000)


class Source(Model):
    capability: str
    content_hash: str


class ReadBack(Model):
    """Read-only steps to a screen that is compared before and after the write.

    With none of `values`, `texts`, `rows` and `gone`, the checks of `screen` are what the write brings about.
    """

    start: str | None = Field(default=None, pattern="^/", description="A path to open before the steps.")
    steps: list[Step]
    screen: Name
    absent: Name | None = Field(default=None, description="The screen that shows when nothing is there.")
    values: list[ValueCheck] = Field(default=[], description="What holds afterwards, and did not before.")
    texts: list[TextCheck] = Field(default=[], description="Texts that show one more time than before.")
    rows: ListChange | None = None
    gone: bool = Field(default=False, description="The write turns `screen` into `absent`.")
    taken_from: Source | None = Field(default=None, description="The capability whose steps these are.")

    @property
    def frames(self) -> set[str]:
        named = [check.frame for check in self.values] + [check.frame for check in self.texts]
        return {*named, *([self.rows.scope.frame] if self.rows else [])}

    @property
    def by_screen(self) -> bool:
        return not (self.values or self.texts or self.rows or self.gone)


class Entrypoint(Model):
    url_pattern: str = Field(pattern=r"^\{base_url\}")


class DiscoveredBy(Model):
    run_id: str
    planner: str
    model: str | None = None


class Provenance(Model):
    discovered_by: DiscoveredBy
    transcript_ref: str
    warnings: list[str] = []


class Capability(Model):
    format: Literal[1]
    id: str = Field(pattern=ID_PATTERN, max_length=64)
    version: str = Field(pattern=r"^\d+\.\d+\.\d+$")
    description: str
    locale: str = "en_US"
    inputs: dict[Name, InputSpec] = {}
    outputs: dict[Name, OutputSpec] = {}
    secrets: list[Name] = []
    entrypoint: Entrypoint
    sign_on: list[Step] = []
    steps: list[Step] = Field(min_length=1)
    screens: dict[Name, Screen] = {}
    outcomes: dict[Name, Outcome] = {}
    recovery: list[Recovery] = []
    read_back: ReadBack | None = None
    background: list[str] = Field(
        default=[], description="Requests that a page makes by itself. No GET is awaited."
    )
    unawaited: list[str] = Field(
        default=[], description="The background requests other than GET that are not awaited either."
    )
    may_fail: list[str] = Field(default=[], description="Requests that failed at discovery, to no harm.")
    usual_errors: list[str] | None = Field(
        default=None,
        description="Requests whose reply reported an error at discovery, to no harm. If this is given, "
        "an error in the reply to any other request stops the run.",
    )
    usual_remarks: list[str] = Field(
        default=[],
        description="What a desktop program showed beside a finished answer. Anything else is a stop.",
    )
    examples: list[dict[Name, str]] = Field(
        default=[], description="The inputs it was proven with, unless one is sensitive."
    )
    provenance: Provenance
    content_hash: str | None = Field(default=None, pattern=r"^sha256:[0-9a-f]{64}$")

    @property
    def ref(self) -> str:
        return f"{self.id}@{self.version}"

    @property
    def writes(self) -> bool:
        return any(step.writes for step in self.steps)

    def every_step(self) -> Iterator[Step]:
        yield from self.sign_on
        for part in (self, *self.recovery, self.read_back):
            yield from part.steps if part else ()
