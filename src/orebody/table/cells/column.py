"""Deciding what one column holds from all its cells, as they stream past."""

from dataclasses import dataclass, field
from typing import cast

import polars as pl

from orebody.core.words import counted, quoted
from orebody.table.cells.missing import misfits, present
from orebody.table.cells.numbers import LARGEST_EXACT, plain_numbers
from orebody.table.cells.parsed import CONVENTIONS, Parsed, named_as_date, parse, strangers
from orebody.table.cells.spellings import Spellings, merge_note, trimmed
from orebody.table.kinds import Kind, named_as_code
from orebody.table.options import ReadOptions
from orebody.table.precedent import Precedent, Reading

_PROBE = 64  # cells tried before a whole batch is; it only ever rules a kind out


@dataclass(frozen=True)
class Decision:
    """How a column is converted. A batch converted under an earlier one is converted again."""

    dtype: pl.DataType
    convention: str = ""
    merges: dict[str, str] = field(default_factory=dict)


class ColumnReader:
    """Narrows what a column can be with every batch: a late `2.4` or `007` still counts."""

    def __init__(
        self, name: str, forced: Kind | None, options: ReadOptions, precedent: Precedent
    ) -> None:
        self.name = name
        self.forced = forced
        self.kind: Kind | None = None  # number, date, boolean or text, once a cell has shown it
        self.conventions: list[str] = []  # those that every cell so far fits
        self.telling_cell = ""  # a cell whose value depends on the convention
        self.unit = ""
        self._given = {"number": options.get("decimal"), "date": options.get("date_order")}
        self._is_code = forced in ("identifier", "text") or (not forced and named_as_code(name))
        self.spellings = Spellings(precedent.spellings.get(name), precedent.spellings_last)
        self._dtypes: dict[str, pl.DataType] = {}  # by convention
        self._has_plain_numbers = self._has_long_integers = False
        self._is_zoned: bool | None = None
        self._near_miss = ""
        self._blanked: list[pl.Series] = []
        self.round = 0  # grows when the column falls back to text, whose spellings need counting
        if earlier := precedent.readings.get(name):
            self.kind, self.conventions = earlier.kind, list(earlier.conventions)
            self.unit, self._is_zoned = earlier.unit, earlier.is_zoned
            self._has_plain_numbers = earlier.has_plain_numbers
        elif forced:
            self._become(forced if forced in CONVENTIONS else "text")

    def reading(self, convention: str) -> Reading | None:
        """What a reader of later files starts from. Blanks alone settle nothing."""
        left = (convention,) if self.telling_cell else tuple(self.conventions)
        return self.kind and Reading(
            self.kind, left, self.unit, self._is_zoned, self._has_plain_numbers
        )

    def take(self, cells: pl.Series, counting: bool) -> Parsed:
        """Learns from a batch, and returns its values under each convention still possible."""
        if self.kind is None:
            probe = present(cells.head(_PROBE))
            probe = probe if len(probe) else present(cells).head(_PROBE)
            if len(probe):
                self._become(self._likely_kind(probe))
        if self.kind in CONVENTIONS:
            if parsed := self._parse(cells, self.kind, counting):
                return parsed
            self._become("text")
            self.round += 1
            counting = True
        tracked = counting and not self._is_code
        return Parsed({"": self.spellings.add(cells) if tracked else trimmed(cells)})

    def decide(self, convention: str) -> Decision:
        if self.kind in CONVENTIONS:
            return Decision(self._dtypes[convention], convention if self.telling_cell else "")
        return Decision(pl.String(), merges=self.spellings.merges())

    def notes(self, decision: Decision) -> list[str]:
        notes = [self._near_miss] if self._near_miss else []
        if decision.merges:
            notes.append(merge_note(self.name, decision.merges))
        if self._blanked:
            cells = pl.concat(self._blanked)
            notes.append(
                f"In {self.name}, {counted(len(cells), 'cell')} such as {quoted(cells[0])} "
                f"could not be read as a {self.kind} and became blank."
            )
        return notes

    def _become(self, kind: Kind) -> None:
        self.kind, self.unit, self.telling_cell = kind, "", ""
        self.conventions = self._allowed(kind)

    def _allowed(self, kind: Kind) -> list[str]:
        given = self._given.get(kind)
        return [given] if given else list(CONVENTIONS.get(kind, ()))

    def _likely_kind(self, probe: pl.Series) -> Kind:
        texts = probe.to_list()
        has_digits = sum(any(map(str.isdigit, cell)) for cell in texts)
        if not has_digits and not any(cell.strip().lower() in ("true", "false") for cell in texts):
            return "text"
        kinds: list[Kind] = ["boolean"]
        if has_digits * 2 >= len(probe):
            kinds = ["date", "number"] if named_as_date(self.name) else ["number", "date"]
        for kind in kinds:
            values = parse(probe, kind, self._allowed(kind)).values.values()
            # Near misses go on to `_parse`, which names the cell that spoils them.
            if min(len(misfits(probe, each)) for each in values) <= len(probe) // 5:
                return kind
        return "text"

    def _parse(self, cells: pl.Series, kind: Kind, counting: bool) -> Parsed | None:
        if self._is_code and kind == "number":
            parsed = Parsed(dict.fromkeys(self.conventions, _whole_codes(cells)))
        else:
            parsed = parse(cells, kind, self.conventions, forced=bool(self.forced))
        failures = {name: misfits(cells, values) for name, values in parsed.values.items()}
        fewest = min(failures.values(), key=len)
        if len(fewest) and not self.forced:
            self._note_near_miss(cells, kind, fewest)
            return None
        if len(fewest) and counting:
            self._blanked.append(fewest)
        values = {
            name: parsed.values[name] for name in failures if len(failures[name]) == len(fewest)
        }
        first, *others = values.values()
        if first.null_count() < len(first) and not self._agrees(first, parsed.unit):
            return None
        for name, each in values.items():
            known = self._dtypes.get(name)
            if known is None or (each.null_count() < len(each) and _widens(known, each.dtype)):
                self._dtypes[name] = each.dtype
        self.conventions = list(values)
        if others and others[0] is not first and not self.telling_cell:
            telling = cells.filter(first != others[0])
            self.telling_cell = telling[0].strip() if len(telling) else ""
        return Parsed(values)

    def _agrees(self, values: pl.Series, unit: str) -> bool:
        """Whether a batch is of a piece with the earlier ones, as they would be in one batch."""
        if self.forced:
            self.unit = self.unit or unit
            return True
        dtypes = [values.dtype, *self._dtypes.values()]
        is_zoned = bool(getattr(values.dtype, "time_zone", None))
        mixes_zones, self._is_zoned = self._is_zoned not in (None, is_zoned), is_zoned
        units = {self.unit, unit} - {""}
        if self.kind == "number" and not unit and not self._has_plain_numbers:
            self._has_plain_numbers = not values.min() == values.max() == 0
        self.unit = self.unit or unit
        if values.dtype.is_integer():
            self._has_long_integers |= (
                max(abs(cast(int, each)) for each in (values.min(), values.max())) >= LARGEST_EXACT
            )
        would_round = self._has_long_integers and pl.Float64 in dtypes
        mixes_units = len(units) > 1 or ("%" in units and self._has_plain_numbers)
        return not mixes_zones and not mixes_units and not would_round

    def _note_near_miss(self, cells: pl.Series, kind: Kind, failures: pl.Series) -> None:
        is_code = self._is_code or failures.str.contains(r"^\s*[-+]?\d+\s*$").any()
        if kind == "boolean" or is_code or len(failures) * 5 > cells.count():
            return
        clash = strangers(failures.head(1), kind).is_empty()
        reason = "is not written like the other" if clash else "stands among its"
        self._near_miss = (
            f"{self.name} was read as text because {quoted(failures[0].strip())} {reason} {kind}s. "
            f'--kind "{self.name}={kind}" makes such cells blank.'
        )


def _widens(known: pl.DataType, found: pl.DataType) -> bool:
    return known in (pl.Int64, pl.Date) and found != known


def _whole_codes(cells: pl.Series) -> pl.Series:
    """A code is a number only if it is plain digits: 1.10 and 1E5 must survive as written."""
    if cells.str.contains("+", literal=True).any():  # as in a telephone number
        return cells.clear(len(cells)).cast(pl.Int64)
    whole = plain_numbers(cells, pl.Int64, forced=False)
    if whole is None:
        cells = cells.str.strip_chars()
        if present(cells).str.ends_with(".0").all():  # whole numbers that passed through floats
            cells = cells.str.strip_suffix(".0")
        whole = plain_numbers(cells, pl.Int64, forced=False)
    return cells.clear(len(cells)).cast(pl.Int64) if whole is None else whole
