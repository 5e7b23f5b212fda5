"""What a viewer may send. Points are in the CSS pixels of the session's front window."""

from __future__ import annotations

from typing import Annotated, Any, Literal, Protocol

from pydantic import Base64Bytes, BaseModel, ConfigDict, Field, TypeAdapter, field_validator

MOST_TEXT = 10_000
MOST_COPIED = 100_000
MOST_FILE_BYTES = 5 * 1024 * 1024

Message = dict[str, Any]
_Number = Annotated[float, Field(ge=-100_000, le=100_000)]
_Point = tuple[_Number, _Number]
# A key's name is recorded, so a key that writes a character may come only with a modifier.
_KEY = r"^(Control\+)?(Alt\+)?(Shift\+)?[A-Z][A-Za-z0-9]{1,15}$|^Control\+(Shift\+)?[a-zA-Z0-9]$"


class Link(Protocol):
    """One viewer's connection."""

    async def send(self, message: Message) -> None: ...

    async def receive(self) -> Message | None:
        """None once it has closed."""


class _Message(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)


class Command(_Message):
    """`seen` asks for the next picture. `release` leaves the run paused, where `hand_back` lets it go on."""

    type: Literal["seen", "take", "release", "hand_back"]


class Click(_Message):
    type: Literal["click"]
    at: _Point
    to: _Point | None = None
    button: Literal["left", "middle", "right"] = "left"
    count: int = Field(1, ge=1, le=3)
    held: list[Literal["Alt", "Control", "Meta", "Shift"]] = []


class Hover(_Message):
    type: Literal["hover"]
    at: _Point


class Wheel(_Message):
    type: Literal["wheel"]
    at: _Point
    by: _Point


class Press(_Message):
    type: Literal["press"]
    key: str = Field(pattern=_KEY)


class Text(_Message):
    type: Literal["type", "paste"]
    text: str = Field(min_length=1, max_length=MOST_TEXT, repr=False)


class Choose(_Message):
    """One of the options that were last offered."""

    type: Literal["choose"]
    option: int = Field(ge=0)


class File(_Message):
    name: str = Field(pattern=r"^[^/\\\x00-\x1f]+$", max_length=255)
    content: Base64Bytes = Field(repr=False)


class Upload(_Message):
    """The answer to the file chooser that was last offered."""

    type: Literal["upload"]
    files: list[File] = Field(min_length=1, max_length=20)

    @field_validator("files")
    @classmethod
    def _within_the_limit(cls, files: list[File]) -> list[File]:
        if sum(len(file.content) for file in files) > MOST_FILE_BYTES:
            raise ValueError(f"the upload is over the limit of {MOST_FILE_BYTES >> 20} MB")
        return files


class Copy(_Message):
    type: Literal["copy"]


class ClosePopup(_Message):
    type: Literal["close_popup"]


class DialogReply(_Message):
    """`text` is None to dismiss the dialog."""

    type: Literal["dialog"]
    text: str | None = Field(max_length=MOST_TEXT, repr=False)


Input = Click | Hover | Wheel | Press | Text | Choose | Upload | Copy | ClosePopup
FROM_VIEWER: TypeAdapter[Command | Input | DialogReply] = TypeAdapter(
    Annotated[Command | Input | DialogReply, Field(discriminator="type")]
)
