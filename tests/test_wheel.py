"""The docs' Python examples, run against the wheel as a user would install it."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import kibitzd
from support.daemon import PATIENCE_S
from support.games import OPERA, scripted

ROOT = Path(__file__).parents[1]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))
    if EXAMPLE.search(page.read_text())
]
# Each page's examples go on from one another, and the pages share a process to save its start.
RUNNER = """
import sys, kibitzd, kibitzd_models, kibitzd_pipelines
from kibitzd.cli import main
for package in (kibitzd, kibitzd_models, kibitzd_pipelines):
    assert package.__file__.startswith(sys.argv[1]), package.__file__
for line in ("replay game.pgn --speed max --no-web --no-engine --quiet", "export data-set"):
    assert not main([*line.split(), "--data-dir", "kibitzd-data"])
"""
# A script may end in the middle of an analysis, and must still exit cleanly.
LEFT_OPEN = "unfinished = kibitzd.analyse(['game.pgn'] * 50, engine=False); next(unfinished)"


def python(*arguments, **options):
    line = [sys.executable, *map(str, arguments)]
    done = subprocess.run(line, capture_output=True, text=True, timeout=PATIENCE_S, **options)
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    python("-m", "hatchling", "build", "--target", "wheel", "--directory", folder, cwd=ROOT)
    (wheel,), target = folder.glob("*.whl"), folder / "site-packages"
    python("-m", "pip", "install", "--no-deps", "--no-index", "--no-compile", "-t", target, wheel)
    _lend_compiled_kernels(target)
    return target


def _lend_compiled_kernels(target):
    """This saves a minute. numba reuses a kernel only if its source file has the same date."""
    models = ROOT / "models"
    for compiled in models.glob("kibitzd_models/**/__pycache__/*.nb[ic]"):
        (copy := target / compiled.relative_to(models)).parent.mkdir(exist_ok=True, parents=True)
        shutil.copy(compiled, copy)
    for source in target.glob("kibitzd_models/**/*.py"):
        shutil.copystat(models / source.relative_to(target), source)


def test_the_docs_examples_run(installed, enrolled, tmp_path):
    assert ROOT / "docs" / "python.md" in PAGES
    enrolled.folder.parent.rename(tmp_path / "kibitzd-data")
    (tmp_path / "game.pgn").write_text(scripted(OPERA).pgn())
    shutil.copy(ROOT / "examples" / "my_model.py", tmp_path)
    examples = [code for page in PAGES for code in EXAMPLE.findall(page.read_text())]
    (script := tmp_path / "scripts" / "examples.py").parent.mkdir()
    script.write_text("\n".join([RUNNER, *examples, LEFT_OPEN]))
    out = python(script, installed, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(installed)})
    assert "a surprise:" in out and "refined" in out
    assert (installed / "kibitzd" / "py.typed").exists()


def test_the_docs_list_exactly_the_public_names():
    table = (ROOT / "docs" / "python.md").read_text().split("\n\n")[2]
    listed = re.findall(r"^\| \[?`(\w+)`", table, re.MULTILINE)
    assert sorted(listed) == sorted([*kibitzd.__all__, "__version__"])


def test_the_example_plugin_is_short():
    assert len((ROOT / "examples" / "my_model.py").read_text().splitlines()) < 40
