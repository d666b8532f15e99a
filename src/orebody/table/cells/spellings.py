"""Text cells: trimming them, and making `Yes`, `yes` and ` YES` one value."""

import polars as pl

MOST_TRACKED = 50_000  # a column with more distinct values is not a list of categories

_UNTIDY = r"^\s|[\s\x00]$|^$"
_SCRAMBLED = r"^\S*\p{Ll}\p{Lu}\S*$"  # as in generated keys, where letter case matters
_CODE = r"^\S*\d\S*$"


def trimmed(cells: pl.Series) -> pl.Series:
    """The cells without surrounding space, and null where nothing is left."""
    if not cells.str.contains(_UNTIDY).any():
        return cells
    return cells.str.strip_chars_end("\0").str.strip_chars().replace("", None)


class Spellings:
    """Counts the spellings in a column, batch by batch, to find those that mean the same."""

    def __init__(self, settled: pl.DataFrame | None = None, lasting: bool = True) -> None:
        """`settled` are the counts of spellings that are already stored, and so must stay.

        Unless they are `lasting`, they do so only if they are met again.
        """
        self._lasting = lasting
        self._counts = pl.DataFrame(schema={"spelling": pl.String, "count": pl.Int64})
        self._settled = self._counts if settled is None else settled
        self._tracking = True

    def add(self, cells: pl.Series) -> pl.Series:
        """Counts the cells, and returns them trimmed."""
        if not self._tracking:
            return trimmed(cells)
        counts = cells.alias("spelling").value_counts().cast({"count": pl.Int64})
        tidy = trimmed(raw := counts["spelling"])
        self._counts = (
            pl.concat([self._counts, counts.with_columns(tidy).drop_nulls()])
            .group_by("spelling")
            .sum()
        )
        if self._counts.height > MOST_TRACKED:
            self._counts, self._tracking = self._counts.clear(), False
        return cells if tidy is raw else trimmed(cells)

    def merges(self) -> dict[str, str]:
        """Each rarer spelling with the commonest one. Codes and identifiers are never merged."""
        spelling = pl.col("spelling")
        meaning = spelling.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\s+", " ")
        if self._counts.height + self._settled.height < 2:
            return {}
        counts = self._with_settled().with_columns(meaning=meaning)
        meanings, cells = counts["meaning"].n_unique(), int(counts["count"].sum())
        if meanings == counts.height or (cells >= 20 and meanings > 0.9 * cells):
            return {}
        if (counts["spelling"].str.contains(_SCRAMBLED)).sum() * 2 >= counts.height > cells / 2:
            return {}
        # On a tie, `Yes` is preferred to `yes`, and `yes` to `YES`.
        capitals = spelling.str.count_matches(r"\p{Lu}") - 2 * spelling.str.count_matches(
            r"\b\p{Lu}"
        )
        ranked = counts.filter(~spelling.str.contains(_CODE)).sort(
            "is_new", -pl.col("count"), capitals, spelling
        )
        pairs = ranked.with_columns(usual=spelling.first().over("meaning"))
        rare = pairs.filter("is_new", spelling != pl.col("usual"))
        return dict(rare.select(spelling, "usual").iter_rows())

    def settled(self, merges: dict[str, str]) -> pl.DataFrame:
        """The counts of the spellings that are left after these merges."""
        left = self._with_settled().filter(~pl.col("spelling").is_in(list(merges)))
        return left.drop("is_new").head(0 if left.height > MOST_TRACKED else left.height)

    def _with_settled(self) -> pl.DataFrame:
        new = self._counts.with_columns(is_new=True)
        if self._settled.is_empty():
            return new
        # The larger count and not the sum, since a file may be read many times.
        settled = (
            self._settled if self._lasting else self._settled.join(new, on="spelling", how="semi")
        )
        both = pl.concat([settled.with_columns(is_new=False), new])
        return both.group_by("spelling").agg(pl.max("count"), pl.col("is_new").all())


def merge_note(column: str, merges: dict[str, str]) -> str:
    rare, usual = next(iter(merges.items()))
    others = f", and {len(merges) - 1:,} more likewise" if len(merges) > 1 else ""
    return f"In {column}, '{rare}' was read as '{usual}'{others}."
