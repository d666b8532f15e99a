"""Routes that change dashboards. A tile goes by its place, from 0."""

from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel, Field

from orebody.project.dashboards import edits
from orebody.server.access import Analyst

router = APIRouter(prefix="/api/dashboards", tags=["dashboards"])


class NewDashboard(BaseModel):
    title: str = Field(min_length=1, max_length=200)
    cube: str | None = None
    copy_of: str | None = None


class Change(BaseModel):
    settings: dict[str, Any] = Field({}, description="As in the file. Null takes one away.")
    version: str | None = Field(None, description="As last seen, so that no change is lost.")


class TileChange(Change):
    place: int | None = Field(None, ge=0, description="Where to move it.")


class Text(BaseModel):
    text: str
    before: str = Field(description="The text that was edited, so that no other change is lost.")


@router.post("", status_code=201)
def make_dashboard(desk: Analyst, new: NewDashboard) -> dict[str, str]:
    """An empty one on a cube, or a copy of another."""
    return {"name": desk.dashboards().create(new.title, new.cube, new.copy_of).name}


@router.patch("/{name}", status_code=204)
def change_dashboard(desk: Analyst, name: str, change: Change) -> None:
    """Its title, note, filters or audience."""
    edits.change_settings(desk, name, change.settings, change.version)


@router.delete("/{name}", status_code=204)
def delete_dashboard(desk: Analyst, name: str) -> None:
    """Removes its file."""
    desk.dashboards().delete(name)


@router.get("/{name}/file")
def read_dashboard_file(desk: Analyst, name: str) -> dict[str, str]:
    """Its YAML."""
    return {"text": desk.dashboards().text(name)}


@router.put("/{name}/file", status_code=204)
def save_dashboard_file(desk: Analyst, name: str, edited: Text) -> None:
    """Replaces its YAML, if the new text is sound."""
    desk.dashboards().replace(name, edited.text, edited.before)


@router.post("/{name}/tiles", status_code=201)
def add_tile(desk: Analyst, name: str, change: Change) -> None:
    """Adds a tile at the end, if it can be drawn."""
    edits.add_tile(desk, name, change.settings)


@router.get("/{name}/tiles/{at}/query")
def read_tile_query(desk: Analyst, name: str, at: int) -> dict[str, str]:
    """The query of a table or a chart, without the shared filters."""
    return {"query": edits.query_of(desk, name, at).to_text()}


@router.patch("/{name}/tiles/{at}", status_code=204)
def change_tile(desk: Analyst, name: str, at: int, change: TileChange) -> None:
    """Changes, resizes or moves a tile."""
    edits.change_tile(desk, name, at, change.settings, change.place, change.version)


@router.delete("/{name}/tiles/{at}", status_code=204)
def remove_tile(desk: Analyst, name: str, at: int, version: str | None = None) -> None:
    """Takes a tile off."""
    edits.remove_tile(desk, name, at, version)
