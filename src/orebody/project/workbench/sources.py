"""A project's sources as the Data pages see them: added, looked at, and made into a model."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from orebody.core.errors import InputError
from orebody.core.fence import require_inside
from orebody.core.names import resolve, unused
from orebody.core.words import listing, quoted
from orebody.core.yaml_file import styled
from orebody.project.file import definition_text
from orebody.project.layout import UPLOADS
from orebody.project.proposal.gather import gather
from orebody.project.proposal.stars import propose_stars
from orebody.project.workbench.settings import SOURCES, Settings
from orebody.table.precedent import Precedent
from orebody.table.read import read_sheets
from orebody.table.sources import (
    DATA_SUFFIXES,
    find_files,
    is_server,
    open_file,
    open_location,
    suffix_of,
)
from orebody.table.table import Table
from orebody.warehouse.definition import Calendar, Source
from orebody.warehouse.extract.parts import expanded, read_options

PREVIEW_ROWS = 200_000  # kinds are still decided from every row

_UNSAFE_NAME = re.compile(
    r'[\x00-\x1f\x7f/\\:*?"<>|\[\]$]|^[.~\s]|[.\s]$|^(?:con|prn|aux|nul|com\d|lpt\d)\.',
    re.IGNORECASE,
)
_KEPT_SUFFIXES = (*DATA_SUFFIXES, ".yaml", ".yml")  # a recipe is no source
_PLACE = ("path", "url", "sheet", "table")


def upload_path(home: Path, name: str, as_source: bool) -> Path:
    if not 0 < len(name.encode(errors="replace")) <= 200:
        raise InputError("A file's name may be up to 200 bytes long here. Shorten it.")
    if _UNSAFE_NAME.search(name):
        raise InputError(
            f"A file cannot be called {quoted(name)} here. Rename it without signs such as / : * [ "
            "$."
        )
    if suffix_of(Path(name)) not in (DATA_SUFFIXES if as_source else _KEPT_SUFFIXES):
        raise InputError(
            f"{quoted(name)} is not a kind of table that Orebody reads: "
            f"{listing(DATA_SUFFIXES, most=20, joiner='or')}."
        )
    require_inside(path := home / UPLOADS / name)
    return path


def require_readable(path: Path, name: str) -> None:
    try:
        if suffix_of(path) in DATA_SUFFIXES and not next(open_file(path, {}).batches()).width:
            raise InputError(f"There is no table in {name}.")
    except InputError as error:
        raise InputError(str(error).replace(path.name, name)) from None


def files_in(home: Path) -> list[str]:
    found = (
        path for path in sorted((home / UPLOADS).glob("[!.]*")) if suffix_of(path) in _KEPT_SUFFIXES
    )
    return [path.relative_to(home).as_posix() for path in found]


def add_file(settings: Settings, path: Path) -> list[str]:
    """The sources of a file, which are made for its tables unless one already takes it."""
    covering = [
        name
        for name, source in settings.sources().items()
        if path.resolve() in _files(settings, source)
    ]
    if covering:
        return covering
    offers, notes = gather([path], {}, settings.home)
    if not offers:
        raise InputError(" ".join([f"There is no table in {path.name}.", *notes]))
    added = []
    with settings.editing() as content:
        sources = content["sources"] = content.get("sources") or styled({}, flow_from=1)
        for name, source in (pair for offer in offers for pair in offer.sources.items()):
            added.append(name := unused(name, sources))
            sources[name] = styled(dict(source), flow_from=1)
    return added


def _files(settings: Settings, source: Source) -> list[Path]:
    try:
        return [
            file.resolve()
            for each in source.get("path", ())
            for file in find_files(expanded(each), settings.home)
        ]
    except InputError:
        return []


def source_named(settings: Settings, name: str) -> tuple[str, Source]:
    sources = settings.sources()
    return (found := resolve(name, sources, "source", "the project")), sources[found]


def read_source(settings: Settings, name: str, source: Source) -> Table:
    """Its first rows, before any cleaning."""
    options, url = read_options(source), expanded(source.get("url", ""))
    if is_server(url):
        sheets = open_location(url, options)
    else:
        places = map(expanded, source.get("path") or [url])
        sheets = [
            open_file(file, options) for each in places for file in find_files(each, settings.home)
        ]
    return read_sheets(
        sheets, options, name, PREVIEW_ROWS, Precedent(renames=source.get("rename", {}))
    )


def change_source(settings: Settings, name: str, changes: dict[str, Any]) -> None:
    """An empty value takes a setting away. Nothing is saved unless the source still reads."""
    name, source = source_named(settings, name)
    if "recipe" in changes and isinstance(source.get("recipe"), str):
        raise InputError(f"The steps of {name} are in {source['recipe']}. Edit that file.")
    changed: Any = {
        key: value for key, value in (source | changes).items() if value not in (None, [], {})
    }
    settings.recipe(changed).run(read_source(settings, name, changed))
    with settings.editing() as content:
        for key in changes:
            content["sources"][name].pop(key, None)
            if key in changed:
                content["sources"][name][key] = styled(changed[key], flow_from=0)


def propose(settings: Settings) -> str:
    """The text of a project file for all the sources, as they are now read and cleaned."""
    known = settings.sources()
    if not known:
        raise InputError("Add a file first.")
    places = (
        each if "://" in each else settings.home / expanded(each)
        for source in known.values()
        for each in source.get("path") or [source["url"]]
    )
    offers, _ = gather(list(dict.fromkeys(places)), {}, settings.home)
    own = {_place(source): source for source in known.values()}
    for offer in offers:
        offer.sources = {
            name: source | own.get(_place(source), {}) for name, source in offer.sources.items()
        }
        name, first = next(iter(offer.sources.items()))
        if first.keys() - {*_PLACE, "keep", "later_wins"}:
            offer.table = replace(
                settings.recipe(first).run(read_source(settings, name, first)).table,
                name=offer.name,
            )
    content = settings.content()
    definition, _ = propose_stars(offers, str(content.get("name") or settings.home.name))
    # A source that the model has no use for keeps its settings.
    every = {name: source for offer in offers for name, source in offer.sources.items()}
    calendar = Calendar.model_validate(content.get("calendar") or {})
    return definition_text(
        definition.model_copy(
            update={"sources": SOURCES.validate_python(every), "calendar": calendar}
        )
    )


def _place(source: Source) -> str:
    valid = SOURCES.validate_python({"": source})[""]
    return repr([valid.get(key) for key in _PLACE])
