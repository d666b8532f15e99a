"""One build: read what changed, load it, and publish every table as one snapshot."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from pathlib import Path

from orebody.core.errors import InputError, SettingError
from orebody.core.names import resolve
from orebody.core.progress import step
from orebody.core.words import counted, listing, quoted
from orebody.warehouse.catalog import Catalog
from orebody.warehouse.columns import Columns, resolve_columns
from orebody.warehouse.definition import Cube, Definition, Dimension
from orebody.warehouse.draft import Draft, writing
from orebody.warehouse.extract.extraction import Extraction, Loads
from orebody.warehouse.extract.parts import Survey, place_of
from orebody.warehouse.load.dimensions import identity_digest, load_members
from orebody.warehouse.load.filtered import filtered_table
from orebody.warehouse.load.followers import follow, members_state
from orebody.warehouse.load.spec import Spec, specs_of
from orebody.warehouse.load.table import TableLoad
from orebody.warehouse.schema import Schema, SourceSummary, rows_table, set_aside_of
from orebody.warehouse.state import Record, State, TableState, Tally

Finish = Callable[[Draft, Schema, bool], Schema]  # the flag asks for aggregates to be picked anew


@dataclass(frozen=True)
class Wishes:
    full: bool = False  # read every part, changed or not
    relearn: bool = False
    tune: bool = False  # pick aggregates anew, though nothing has changed
    drop: Collection[str] = ()  # tables whose stored rows may go


@dataclass(frozen=True)
class Built:
    snapshot: int
    is_new: bool
    record: Record
    files_read: int
    files_skipped: int


def build(
    definition: Definition, base: Path, catalog: Catalog, wishes: Wishes, finish: Finish
) -> Built:
    """Publishes a snapshot, or leaves the warehouse as it was. `finish` may still refuse it."""
    with writing(catalog):
        survey = Survey(base, catalog.folder / "digests.json", trusting=not wishes.full)
        built = _Build(Draft(catalog), definition, base, wishes).run(survey, finish)
        survey.remember()
        return built


@dataclass(eq=False)
class _Build:
    draft: Draft
    definition: Definition
    base: Path
    wishes: Wishes
    tables: dict[str, Columns] = field(default_factory=dict)
    states: dict[str, TableState] = field(default_factory=dict)
    dimensions: dict[str, Dimension] = field(default_factory=dict)
    cubes: dict[str, Cube] = field(default_factory=dict)
    tallies: list[Tally] = field(default_factory=list)

    def __post_init__(self) -> None:
        earlier = self.draft.earlier
        self.specs = specs_of(self.definition)
        self.loads = Loads(earlier.last_load, dict(earlier.loads))
        self.sources = {
            name: Extraction(
                self.draft, self.definition, name, self.base, self.loads, self.wishes.relearn
            )
            for spec in self.specs
            for name in spec.declared.source
        }
        owners = {state.owner for state in earlier.tables.values()}
        dropped = {
            resolve(name, sorted(owners), "stored table", "the warehouse")
            for name in self.wishes.drop
        }
        self.earlier = {
            table: state for table, state in earlier.tables.items() if state.owner not in dropped
        }

    def run(self, survey: Survey, finish: Finish) -> Built:
        self._protect_kept_rows()
        self._set_damaged_aside()
        with step("Looking for changes"):
            for source in self.sources.values():
                source.survey(survey)
        for name, source in self.sources.items():
            source.read(self._to_read_again(name))
        self.dimensions = dict(self.definition.dimensions)
        for spec in self.specs:
            self._load(spec)
        schema = follow(self.draft, self._schema(), self.states)
        self._forget_unused(schema)
        state, previous = self._state(), self.draft.previous
        notes = list(dict.fromkeys(self.draft.notes))
        action = "relearn" if self.wishes.relearn else "full build" if self.wishes.full else "build"
        tallies = {(each.table, each.role): each for each in self.tallies}
        for name in self.dimensions:  # whose rows are its members, not those it is made from
            tally = tallies.get((name, "dimension"), Tally(name, "dimension"))
            tallies[name, "dimension"] = replace(tally, rows=self.draft.rows(name))
        record = Record(action, list(tallies.values()), notes)
        read = sum(len(source.fresh) for source in self.sources.values())
        skipped = sum(len(source.parts) for source in self.sources.values()) - read
        is_same = (
            previous
            and not self.wishes.tune
            and (previous.schema, self.draft.earlier) == (schema, state)
        )
        if previous and is_same and not any(map(self.draft.has_changed, self.draft.files)):
            return Built(previous.id, False, record, read, skipped)
        schema = finish(self.draft, schema, self.wishes.full or self.wishes.tune)
        return Built(self.draft.publish(record, schema, state), True, record, read, skipped)

    def _protect_kept_rows(self) -> None:
        """Rows that no source holds can go only when the user says so."""
        needed = {spec.table for spec in self.specs}
        for name, dimension in self.definition.dimensions.items():
            stored = self.earlier.get(members_state(name))
            had_history = (
                self.draft.previous
                and self.draft.previous.schema.dimensions.get(name, dimension).history
            )
            if stored and had_history and stored.settings != identity_digest(dimension):
                needed.discard(rows_table(name))
            else:
                needed.add(members_state(name))
        for table, state in self.earlier.items():
            if state.kept and table not in needed:
                raise InputError(
                    f"{quoted(state.owner)} holds {counted(state.kept, 'row')} that no source has "
                    "any more, and this project file would discard them. Put back its name, key "
                    f"and history, or let them go with: orebody build --drop {state.owner}"
                )

    def _set_damaged_aside(self) -> None:
        """A full build makes again what is damaged, if its sources still hold all of it."""
        for table, files in list(self.draft.files.items()):
            rows = table.removesuffix(set_aside_of("")).removeprefix(filtered_table(""))
            name = rows if rows in self.draft.earlier.tables else members_state(table)
            if name in self.draft.earlier.tables and name not in self.earlier:
                del self.draft.files[table]  # the user dropped it
                continue
            damaged = [
                file.path for file in files if not self.draft.is_intact(file, self.wishes.full)
            ]
            if not damaged:
                continue
            state = self.earlier.get(name)
            if state and state.kept:
                way_out = (
                    f"a backup, or give up its kept rows with: orebody build --drop {state.owner}"
                )
            elif not self.wishes.full:
                way_out = "a backup, or run: orebody build --full"
            else:
                del self.draft.files[table]
                if state:
                    self.earlier[name] = TableState(
                        state.owner, horizons=state.horizons, last_key=state.last_key
                    )
                continue
            raise InputError(
                f"{listing(damaged)} of {table} is lost or damaged. Restore it from {way_out}"
            )

    def _to_read_again(self, name: str) -> set[int]:
        """The unchanged parts of a source that some table needs all the same."""
        again: set[int] = set()
        for spec in (spec for spec in self.specs if name in spec.declared.source):
            earlier = self.earlier.get(spec.table)
            if self.wishes.full or not earlier or earlier.settings != spec.settings:
                return set(self.sources[name].parts)
            # A row that lost to a later file's is back when that one goes.
            for source in (self.sources[each] for each in spec.declared.source):
                has_lost_rows = set(source.earlier.loads) - source.parts.keys()
                may_go = not source.state.keep or spec.sets_keys_aside
                is_reshaped = source.state.settings != source.earlier.settings
                if is_reshaped or (
                    may_go and (has_lost_rows or source.earlier.keep != source.state.keep)
                ):
                    again.update(earlier.overruled)
        return again

    def _load(self, spec: Spec) -> None:
        loaded = TableLoad(
            self.draft,
            spec,
            [self.sources[name] for name in spec.declared.source],
            self.loads,
            self.earlier.get(spec.table, TableState(spec.owner)),
            self.tables,
            self.dimensions,
        ).run()
        self.states[spec.table], self.tables[spec.table] = loaded.state, loaded.columns
        if isinstance(loaded.declared, Cube):
            self.cubes[spec.owner] = loaded.declared
        elif spec.role == "dimension":
            name, zone = spec.owner, self.definition.calendar.timezone
            earlier = self.earlier.get(members_state(name), TableState(name))
            self.states[members_state(name)] = state = load_members(
                self.draft, name, loaded, earlier, zone
            )
            self.dimensions[name], self.tables[name] = loaded.declared, state.columns
        self.tallies.append(loaded.tally)

    def _schema(self) -> Schema:
        for name, dimension in self.dimensions.items():
            if not dimension.key:
                self.dimensions[name] = self._among_facts(name, dimension)
        sources = {
            name: SourceSummary(place_of(each.source), each.source.get("description", ""))
            for name, each in self.sources.items()
        }
        shown = (*self.cubes, *self.dimensions)
        tables = {name: self.tables[name] for name in shown if name in self.tables}
        definition = self.definition
        aggregates = self.draft.previous.schema.aggregates if self.draft.previous else {}
        return Schema(
            definition.name,
            tables,
            self.dimensions,
            self.cubes,
            definition.calendar,
            sources,
            aggregates,
        )

    def _among_facts(self, name: str, dimension: Dimension) -> Dimension:
        """A dimension without a key, with its columns spelled as its cubes spell them."""
        spellings = []
        for table in (table for table, cube in self.cubes.items() if name in cube.dimensions):
            place = f"the source {listing(dimension.source)}"
            spellings.append(
                {
                    part: resolve_columns(
                        getattr(dimension, part),
                        self.tables[table],
                        place,
                        "dimensions",
                        name,
                        part,
                    )
                    for part in ("hierarchy", "attributes")
                }
            )
        if any(each != spellings[0] for each in spellings):
            raise SettingError("Its cubes spell its columns differently.", "dimensions", name)
        return dimension.model_copy(update=spellings[0])

    def _forget_unused(self, schema: Schema) -> None:
        used = {*schema.tables, *(source.spellings_table for source in self.sources.values())}
        used |= {
            name
            for spec in self.specs
            for name in (spec.table, set_aside_of(spec.table), filtered_table(spec.table))
        }
        used |= {each.table for held in schema.aggregates.values() for each in held.stored}
        self.draft.files = {name: files for name, files in self.draft.files.items() if name in used}

    def _state(self) -> State:
        sources = {name: source.state for name, source in self.sources.items()}
        held = {load for source in sources.values() for load in source.loads}
        for table in self.states.values():
            held.update(table.filtered)
            held.update(load for segment in table.segments for load in segment.rows)
        loads = {number: self.loads.known[number] for number in sorted(held)}
        return State(self.loads.last, loads, sources, self.states)
