"""The manual's examples run, and its reference is that of the commands."""

import re
import shlex
import shutil

import pytest

from docs.make_reference import page
from orebody.project.file import ProjectFile
from tests.support import EXAMPLES, ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(path):
    return re.findall(r"^```(sh|python)\n(.*?)^```", path.read_text(encoding="utf-8"), re.M | re.S)


@pytest.mark.parametrize("path", list(filter(blocks, PAGES)), ids=lambda path: path.name)
def test_the_examples_run(path, command, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(EXAMPLES, tmp_path / "examples"))
    for language, code in blocks(path):
        if language == "python":
            exec(code, {})
        else:
            for line in code.replace("\\\n", "").splitlines():
                assert command(*shlex.split(line, comments=True)[1:]).strip()


def test_the_project_file_in_the_manual_is_valid(write):
    text = re.search(
        r"```yaml\n(.*?)```", (ROOT / "docs/projects.md").read_text(encoding="utf-8"), re.S
    )[1]
    assert list(ProjectFile(write(text.encode(), "orebody.yaml")).definition.cubes) == ["sales"]


def test_the_reference_is_current():
    assert (ROOT / "docs/reference.md").read_text(encoding="utf-8") == page(), "Run: make docs"


def test_every_link_leads_somewhere_and_every_page_is_linked():
    targets = {
        (path.parent / link).resolve()
        for path in PAGES
        for link in re.findall(r"\]\(([^)#:]+)[)#]", path.read_text(encoding="utf-8"))
    }
    assert all(target.exists() for target in targets)
    assert set(PAGES[1:]) <= targets
