"""Rectangles on the screen."""

from __future__ import annotations

from typing import NamedTuple

_NOWHERE = -100_000  # a toolkit puts what is scrolled out of sight at the least number that it has


class Box(NamedTuple):
    x: int = 0
    y: int = 0
    width: int = 0
    height: int = 0

    @property
    def right(self) -> int:
        return self.x + self.width

    @property
    def bottom(self) -> int:
        return self.y + self.height

    @property
    def middle(self) -> tuple[int, int]:
        return self.x + self.width // 2, self.y + self.height // 2

    @property
    def is_placed(self) -> bool:
        return min(self.x, self.y) > _NOWHERE and self.height > 0

    @property
    def is_empty(self) -> bool:
        return self.width <= 0 or self.height <= 0

    def holds(self, point: tuple[float, float]) -> bool:
        return self.x <= point[0] < self.right and self.y <= point[1] < self.bottom

    def within(self, other: Box) -> Box:
        """The part of this box that lies in the other."""
        x, y = max(self.x, other.x), max(self.y, other.y)
        return Box(x, y, max(min(self.right, other.right) - x, 0), max(min(self.bottom, other.bottom) - y, 0))

    def with_(self, other: Box) -> Box:
        """The least box that holds both."""
        x, y = min(self.x, other.x), min(self.y, other.y)
        return Box(x, y, max(self.right, other.right) - x, max(self.bottom, other.bottom) - y)

    def distance(self, other: Box) -> int:
        return sum(abs(mine - theirs) for mine, theirs in zip(self, other, strict=True))
