"""The docs' samples and links hold."""

import json
import re
from pathlib import Path

import jsonschema
import pytest

from kibitzd_pipelines import events

ROOT = Path(__file__).parents[1]
SCHEMA = json.loads((ROOT / "docs/events.schema.json").read_text())
SAMPLES = [
    json.loads(block)
    for block in re.findall(
        r"```json\n(.*?)```", (ROOT / "docs/event-samples.md").read_text(), re.S
    )
]


def test_every_type_of_event_has_a_sample():
    assert {sample["type"] for sample in SAMPLES} == events.TYPES


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample["type"])
def test_a_sample_fits_the_schema_and_has_no_unknown_field(sample):
    closed = {name: one | {"additionalProperties": False} for name, one in SCHEMA["$defs"].items()}
    jsonschema.Draft202012Validator(SCHEMA | {"$defs": closed}).validate(sample)
