"""What a route asks of its caller. Naming one of these is a route's only way to the project."""

from collections.abc import Awaitable, Callable
from typing import Annotated

from fastapi import Depends, Request

from orebody.project.accounts.account import Role
from orebody.project.workbench.bench import Bench
from orebody.project.workbench.desk import Desk


def _desk(role: Role) -> Callable[[Request], Awaitable[Desk]]:
    async def desk(request: Request) -> Desk:
        request.state.account.require(role)
        return Desk(request.app.state.bench, request.state.account)

    return desk


Viewer = Annotated[Desk, Depends(_desk("viewer"))]
Analyst = Annotated[Desk, Depends(_desk("analyst"))]
Admin = Annotated[Desk, Depends(_desk("admin"))]


async def _whole_for_analyst(desk: Analyst) -> Bench:
    return desk.whole()


async def _whole_for_admin(desk: Admin) -> Bench:
    return desk.whole()


# These give every row, so an account with a row filter is refused.
Unfiltered = Annotated[Bench, Depends(_whole_for_analyst)]
Everything = Annotated[Bench, Depends(_whole_for_admin)]
