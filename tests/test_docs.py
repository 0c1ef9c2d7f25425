"""The docs' samples and links hold."""

import json
import re
from pathlib import Path

import jsonschema
import pytest

from kibitzd_pipelines import events

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
SCHEMA = json.loads((ROOT / "docs/events.schema.json").read_text())
SAMPLES = [
    json.loads(block)
    for block in re.findall(
        r"```json\n(.*?)```", (ROOT / "docs/event-samples.md").read_text(), re.S
    )
]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.S)


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_type_of_event_has_a_sample():
    assert {sample["type"] for sample in SAMPLES} == events.TYPES


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample["type"])
def test_a_sample_fits_the_schema_and_has_no_unknown_field(sample):
    closed = {name: one | {"additionalProperties": False} for name, one in SCHEMA["$defs"].items()}
    jsonschema.Draft202012Validator(SCHEMA | {"$defs": closed}).validate(sample)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []
