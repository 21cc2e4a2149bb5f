"""Files that a release wrote open whole in every later one. Add a folder for a new release; change none."""

import json
from pathlib import Path

import pytest

import dpcheck
from dpcheck.checks.assertions.result import ASSERTABLE
from dpcheck.loading import _CLASSES
from dpcheck.verification import verify
from tests.saved import subjects

FOLDER = Path(__file__).parent
RESULTS = sorted(path for path in FOLDER.glob("format-*/*.json") if path.stem != "pytest-report")
FIRST = FOLDER / "format-1"


def holds(new, old):
    """Whether every saved value is still there. Later releases may add fields."""
    if isinstance(old, dict):
        return all(name in new and holds(new[name], old[name]) for name in old if name != "format_version")
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def test_every_kind_is_kept():
    kinds = {*_CLASSES, *(f"asserted-{kind}" for kind in ASSERTABLE)}
    assert {json.loads(path.read_text())["kind"] for path in RESULTS} == kinds


@pytest.mark.parametrize("path", RESULTS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_saved_file_opens_whole(path):
    saved, opened = json.loads(path.read_text()), dpcheck.load(path)
    if saved["kind"] == "baseline":
        assert len(opened.records) == len(saved["records"])
        for record, fields in zip(opened.records, saved["records"], strict=True):
            assert type(record).__name__ == fields.pop("type")
            assert holds(json.loads(json.dumps(vars(record), default=as_json)), fields)
    else:
        assert holds(json.loads(opened.to_json()), saved)
        assert str(saved["seed"] or "") in str(opened)


def as_json(result):
    return json.loads(result.to_json())


def test_the_results_in_a_pytest_report_open(tmp_path):
    assertions = json.loads((FIRST / "pytest-report.json").read_text())["assertions"]
    assert len(assertions) == 2
    for assertion in assertions:
        (tmp_path / "result.json").write_text(json.dumps(assertion["result"]))
        assert holds(as_json(dpcheck.load(tmp_path / "result.json")), assertion["result"])


def test_a_saved_witness_still_refutes():
    assert dpcheck.replay(FIRST / "audit.json", subjects.record, seed=0).verdict == "violated"


def test_a_saved_baseline_is_still_compared():
    result = verify(subjects.entry(1.0), profile="quick", baseline=FIRST / "baseline.json", seed=0)
    assert [each.status for each in result.comparisons] == ["no worse"] * 3


def test_a_baseline_still_replays_its_witness():
    result = verify(subjects.entry(0.25), profile="quick", baseline=FIRST / "baseline-refuted.json", seed=0)
    (audit,) = (check.result for check in result.checks if check.kind == "audit")
    assert (audit.verdict, audit.relation) == ("violated", "a saved witness")
