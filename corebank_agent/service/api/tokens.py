"""Tokens, for admins."""

from __future__ import annotations

from fastapi import APIRouter, Depends
from pydantic import BaseModel, Field

from corebank_agent.service.api.access import CurrentNode, admin
from corebank_agent.service.api.parameters import Body, Id
from corebank_agent.service.models import Role
from corebank_agent.service.tokens import NAME_PATTERN, TokenInfo

router = APIRouter(prefix="/tokens", tags=["tokens"], dependencies=[Depends(admin)])


class TokenList(BaseModel):
    tokens: list[TokenInfo]


class NewToken(Body):
    name: str = Field(pattern=NAME_PATTERN)
    role: Role
    capabilities: list[str] = Field(
        [], max_length=200, description="For an agent: ids, or patterns such as loans.*"
    )


class IssuedToken(BaseModel):
    name: str
    token: str = Field(description="Shown this once.")


@router.get("")
def list_tokens(node: CurrentNode) -> TokenList:
    return TokenList(tokens=node.tokens.all())


@router.post("", status_code=201)
def create_token(node: CurrentNode, body: NewToken) -> IssuedToken:
    return IssuedToken(name=body.name, token=node.tokens.create(body.name, body.role, body.capabilities))


@router.delete("/{name}", status_code=204)
def revoke_token(node: CurrentNode, name: Id) -> None:
    node.tokens.revoke(name)
