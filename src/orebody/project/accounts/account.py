"""A person who uses the workbench, and what their role allows."""

from dataclasses import dataclass
from typing import Literal, get_args

from orebody.core.errors import ClosedError

Role = Literal["viewer", "analyst", "admin"]
ROLES: tuple[Role, ...] = get_args(Role)  # each can do all that those before it can


@dataclass(frozen=True)
class Account:
    name: str
    role: Role = "viewer"
    where: tuple[str, ...] = ()  # the row filter

    def can(self, role: Role, all_rows: bool = False) -> bool:
        return ROLES.index(self.role) >= ROLES.index(role) and not (all_rows and self.where)

    def require(self, role: Role, all_rows: bool = False) -> None:
        if not self.can(role):
            raise ClosedError(f"That takes the role {role}, and yours is {self.role}.")
        if not self.can(role, all_rows):
            raise ClosedError("That is closed to an account with a row filter.")


OWNER = Account("", "admin")  # whoever started the workbench on their own machine
