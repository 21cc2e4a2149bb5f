"""The contract that every entry of the catalogue keeps."""

import runpy
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest

from dpcheck import UsageError, algorithms, audits, load
from dpcheck.audits.catalogue import entries, families
from dpcheck.verification import Bound, Rate, Trace, verify

NAMES = [entry.name for entry in entries()]
ROOT = Path(__file__).parents[2]
PAGES = runpy.run_path(str(ROOT / "docs/make_catalogue.py"))

each_entry = pytest.mark.parametrize("entry", entries(), ids=lambda entry: entry.name)


def assert_holds(name, seed):
    result = verify(entries(name), seed=seed)
    assert result.verdict == "consistent", str(result)
    [summary] = result.entries
    if summary.stated:
        assert summary.why_underspent or summary.share_spent >= 0.8


@pytest.mark.parametrize(
    "name", ["laplace", "dp-se", "instance-lower-bound", "privacy-lower-bound", "tree-counter"]
)
def test_the_first_entries_hold(name):
    assert_holds(name, seed=0)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(1, 6))
@pytest.mark.parametrize("name", NAMES)
def test_every_entry_holds_on_more_seeds(name, seed):
    assert_holds(name, seed)


@each_entry
def test_every_public_argument_is_varied_or_listed_as_untested(entry):
    makers = [make.func if isinstance(make, partial) else make for make in entry.makers or [entry.algorithm]]
    assert all(getattr(algorithms, getattr(make, "__name__", ""), None) is make for make in makers), (
        "give the public functions that make the algorithm as makers="
    )
    assert entry.unvaried() == []


def test_every_public_function_is_used_by_some_entry():
    modules = [module for name, module in sys.modules.items() if name.startswith("dpcheck.audits.")]
    used = {id(value) for module in modules for value in vars(module).values()}
    assert [name for name in algorithms.__all__ if id(getattr(algorithms, name)) not in used] == []


@each_entry
def test_every_check_states_its_settings(entry):
    assert [check.claim for check in entry.checks if not check.space_within(entry.space)] == []


@each_entry
def test_a_guarantee_is_traced_on_both_sides_of_one(entry):
    traced = [check.space_within(entry.space) for check in entry.checks if check.kind == "trace"]
    budgets = [setting.get("epsilon", setting.get("rho")) for space in traced for setting in space.draw(0)]
    assert not entry.guarantee or {budget > 1 for budget in budgets if budget} == {False, True}


def test_the_baseline_holds_every_spend_and_curve_and_nothing_else():
    saved = {(record.subject, record.check) for record in load(ROOT / ".ci/baseline.json").records}
    checks = [(entry.name, check) for entry in entries() for check in entry.checks]
    kept = {(name, f"{c.kind}: {c.claim}") for name, c in checks if isinstance(c, Trace | Rate | Bound)}
    assert saved == kept


def test_the_pages_state_what_the_entries_do():
    stale = [path.name for path, text in PAGES["pages"]({}).items() if path.read_text() != text]
    assert stale == [], "run python -m docs.make_catalogue with the names of the entries that changed"


@pytest.mark.parametrize("family", sorted(families()))
def test_every_claim_has_its_figure(family):
    assert f"| {PAGES['NOT_MEASURED']} |" not in (ROOT / f"docs/catalogue/{family}.md").read_text()


def test_a_page_keeps_its_figures_until_the_claim_or_its_settings_change():
    first, second = entries("laplace", "gaussian")
    page = partial(PAGES["family_page"], "mechanisms")
    old = page([first, second], "", {"laplace": ["old first"] * 4, "gaussian": ["old second"] * 4})
    assert page([first, second], old, {}) == old
    new = page([replace(first, space=first.space.but(epsilon=2.0)), second], old, {})
    assert ("old first" in new, "old second" in new) == (False, True)


def test_reading_the_catalogue_compiles_nothing():
    script = """
import gc, numba
from dpcheck.audits.catalogue import entries
entries()
kernels = [item for item in gc.get_objects() if type(item) is numba.core.registry.CPUDispatcher]
print([kernel for kernel in kernels if kernel.overloads])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True, cwd=ROOT).strip() == "[]"


def test_names_come_back_in_the_order_asked_and_once():
    assert [entry.name for entry in entries("laplace", "dp-se", "laplace")] == ["laplace", "dp-se"]


def test_a_new_module_is_found_and_may_not_reuse_a_name(tmp_path, monkeypatch):
    source = """
from dataclasses import replace
from dpcheck.audits.mechanisms import sums
ENTRIES = [replace(sums.ENTRIES[0], name={!r})]
"""
    (tmp_path / "added_one.py").write_text(source.format("added-one"))
    monkeypatch.setattr(audits, "__path__", [*audits.__path__, str(tmp_path)])
    assert entries("added-one")[0].name == "added-one"
    (other := tmp_path / "other").mkdir()
    (other / "added_two.py").write_text(source.format("laplace"))
    audits.__path__.append(str(other))
    with pytest.raises(UsageError, match="second entry called 'laplace'"):
        entries()
