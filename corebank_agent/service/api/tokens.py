"""Tokens, for admins."""

from __future__ import annotations

from fastapi import APIRouter, Depends
from pydantic import BaseModel, Field

from corebank_agent.service.api.access import Admin, CurrentNode, admin
from corebank_agent.service.api.parameters import Body, Id, Moment
from corebank_agent.service.models import Role
from corebank_agent.service.tokens import MOST_LIMITS, NAME_PATTERN, TokenInfo

router = APIRouter(prefix="/tokens", tags=["tokens"], dependencies=[Depends(admin)])


class TokenList(BaseModel):
    tokens: list[TokenInfo]


class NewToken(Body):
    name: str = Field(pattern=NAME_PATTERN)
    role: Role
    capabilities: list[str] = Field(
        default=[], max_length=MOST_LIMITS, description="Ids, or patterns such as loans.* None means all."
    )
    deployments: list[str] = Field(default=[], max_length=MOST_LIMITS, description="Names. None means all.")
    expires_at: Moment | None = None


class IssuedToken(BaseModel):
    name: str
    token: str = Field(description="Shown this once.")


@router.get("")
def list_tokens(node: CurrentNode) -> TokenList:
    return TokenList(tokens=node.tokens.all())


@router.post("", status_code=201)
def create_token(node: CurrentNode, who: Admin, body: NewToken) -> IssuedToken:
    return IssuedToken(name=body.name, token=node.tokens.create(**dict(body), by=who.name))


@router.delete("/{name}", status_code=204)
def revoke_token(node: CurrentNode, who: Admin, name: Id) -> None:
    node.tokens.revoke(name, by=who.name)
