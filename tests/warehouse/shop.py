"""A project in a folder, with short ways to change its files and to read its tables."""

import json

import pytest

import orebody as ob


class Shop(ob.Project):
    def define(self, sales=None, cube=None, sources=None, **sections):
        """A cube `sales` over `sales*.csv`, keyed by `id`, with these settings on top."""
        cube = {"source": "sales", "key": "id", "measures": {"amount": {"sum": "amount"}}} | (
            cube or {}
        )
        content = {
            "sources": {"sales": {"path": "sales*.csv"} | (sales or {})} | (sources or {}),
            "cubes": {"sales": cube},
        }
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / "orebody.yaml").write_text(json.dumps(content | sections, indent=1))
        return self

    def put(self, name, rows):
        """In the text, ` / ` separates rows."""
        (self.folder / name).write_text(rows.replace(" / ", "\n") + "\n", encoding="utf-8")
        return self

    def remove(self, name):
        (self.folder / name).unlink()
        return self

    def rows(self, columns="id, amount", table="sales", as_of=None):
        query = f"SELECT {columns} FROM {table} ORDER BY ALL"
        return self.sql(query, as_of).tables["rows"].rows()

    def refuses(self, message, **options):
        """The build stops with this message, and publishes nothing."""
        before = self._catalog.latest_id()
        with pytest.raises(ob.InputError, match=f"(?s){message}"):
            self.build(**options)
        assert self._catalog.latest_id() == before
        return self

    def files(self):
        return {path.name for path in self.folder.glob(".orebody/data/*")}
