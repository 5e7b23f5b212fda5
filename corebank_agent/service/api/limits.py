"""Holds a limited viewer or operator to their capabilities and deployments, on every route.

A route is refused unless this file knows how it is held, so a new one cannot let such a token out.
"""

from __future__ import annotations

import re

from starlette.requests import HTTPConnection

from corebank_agent.errors import CorebankError
from corebank_agent.service.limits import may_call
from corebank_agent.service.models import Principal
from corebank_agent.service.node import Node

_GOES_BY_THE_CALLER = re.compile(
    r"/mcp"
    r"|/v1/(openapi\.json|runs|interventions|schedules|capabilities(/[^/]+(/invoke)?)?)"
    r"|/console/(pulse|signout|history|runs|answered|catalog|workflows|discoveries|setup|lists(/check)?)"
    r"|/console/schedule-inputs/[^/]+"
)


def require_within_limits(connection: HTTPConnection, who: Principal) -> None:
    """What lies outside the limits does not exist. This blocks."""
    node: Node = connection.app.state.node
    path, named, query = connection.scope["path"], connection.path_params, connection.query_params
    if "run_id" in named or "intervention_id" in named:
        if "run_id" in named:
            node.runs.get(who, named["run_id"])
        for card in filter(None, (named.get("intervention_id"), *query.getlist("card"))):
            node.runs.intervention(who, card)
    elif path.startswith("/v1/schedules/"):
        node.schedules.require_visible(who, named["name"])
    elif "ref" in named or path in ("/console/diff", "/console/workflows/diff"):
        for ref in filter(None, (named.get("ref"), *query.getlist("old"), *query.getlist("new"))):
            if not may_call(who, ref):
                raise CorebankError("capability_not_found", f"There is no capability {ref[:100]}.")
    elif not _GOES_BY_THE_CALLER.fullmatch(path):
        message = (
            "This covers the whole service, and the token is limited to some capabilities or deployments."
        )
        raise CorebankError("forbidden", message)
