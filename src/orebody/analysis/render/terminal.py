"""A result in the terminal: findings first, then aligned tables, then notes."""

import io
from collections.abc import Iterable, Iterator

from rich import box
from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.table import Column, Table
from rich.text import Text

from orebody.analysis.render.grid import grid
from orebody.analysis.result import Block, Figure, Result
from orebody.core.words import printable

_GAP = 3
_NARROWEST_TEXT = 22
_WIDEST_PROSE = 110


def safe(text: str, style: str = "") -> Text:
    """Text that is never markup, and cannot move the cursor or retitle the window."""
    return Text(printable(text), style=style)


def plain_text(result: Result) -> str:
    console = Console(
        file=(buffer := io.StringIO()),
        width=100,
        force_jupyter=False,
        no_color=True,
        force_terminal=False,
    )
    show(result, console)
    return "\n".join(line.rstrip() for line in buffer.getvalue().strip("\n").splitlines())


def show(result: Result, console: Console, brief: bool = False) -> None:
    """Prints the result; if `brief`, only its findings and notes."""
    prose = min(console.width, _WIDEST_PROSE)
    console.print(safe(result.title, "bold"), width=prose)
    if result.subtitle:
        console.print(safe(result.subtitle, "dim"), width=prose)
    if result.figures:
        console.print()
        console.print(_figures(result.figures))
    if result.findings:
        console.print()
        console.print(_bullets(result.findings, ""), width=prose)
    for block in () if brief else result.blocks():
        # A report's titles are its findings, which are printed above.
        if block.table is not None or block.outline or (block.text and not block.topic):
            console.print()
            if block.title:
                console.print(safe(block.topic or block.title, "bold cyan"), width=prose)
            if block.text:
                console.print(safe(block.text), width=prose)
            for part in _body(block, result, console.width):
                console.print(part)
    if result.notes:
        console.print()
        console.print(safe("Notes", "bold cyan"))
        console.print(_bullets(result.notes, "dim"), width=prose)


def _figures(figures: Iterable[Figure]) -> Table:
    lines = Table.grid(Column(), Column(justify="right", no_wrap=True), Column(), padding=(0, 2))
    for figure in figures:
        lines.add_row(safe(figure.label), safe(figure.value, "bold"), safe(figure.remark, "dim"))
    return lines


def _bullets(sentences: Iterable[str], style: str) -> Table:
    bullets = Table.grid(padding=(0, 1))
    bullets.add_column()
    bullets.add_column(overflow="fold")
    for sentence in sentences:
        bullets.add_row(Text("•", "cyan"), safe(sentence, style))
    return bullets


def _body(block: Block, result: Result, width: int) -> Iterator[RenderableType]:
    if block.outline:
        yield safe(block.outline)
    if block.table is None:
        return
    if block.table.is_empty():
        yield Text("No rows.", "dim")
        return
    cells = grid(block, result.formats, block.most_rows, most_columns=width // _GAP)
    natural = [
        max(map(cell_len, [*heading.split("\n"), *column]))
        for heading, column in zip(cells.headings, cells.columns, strict=True)
    ]
    widths = _fitted(natural, cells.numeric, width)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, header_style="bold")
    for heading, numeric, room in zip(cells.headings, cells.numeric, widths, strict=False):
        table.add_column(
            safe(heading), justify="right" if numeric else "left", width=room, overflow="fold"
        )
    for row, is_total in zip(cells.rows(), cells.totals, strict=True):
        texts = (
            safe(cell if len(cell) <= 300 else cell[:299] + "…") for cell in row[: len(widths)]
        )
        table.add_row(*texts, style="bold" if is_total else None)
    yield table
    if shortfall := cells.shortfall(len(widths)):
        yield Text(f"{shortfall} --out FILE.xlsx or --json gives all.", "dim")


def _fitted(natural: list[int], numeric: list[bool], width: int) -> list[int]:
    """The widths of as many columns as fit. Text wraps to make room; a number is never cut."""

    def needed(widths: list[int]) -> int:
        return sum(widths) + _GAP * (len(widths) - 1)

    widths = natural
    for cap in range(min(max(natural), width), _NARROWEST_TEXT - 1, -1):
        widths = [
            size if fixed else min(size, cap) for size, fixed in zip(natural, numeric, strict=True)
        ]
        if needed(widths) <= width:
            break
    while len(widths) > 1 and needed(widths) > width:
        widths = widths[:-1]
    return widths
