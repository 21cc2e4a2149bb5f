"""Pages, notebooks and the commands that write them."""

import base64
import json
import subprocess
import sys
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import pytest
from click.testing import CliRunner

import dpcheck
from dpcheck.cli import main
from dpcheck.core.records import to_record
from dpcheck.loading import _CLASSES
from dpcheck.verification.baselines.comparison import Change, Comparison
from dpcheck.verification.page import share_pictures
from tests.dpcheck.reports.results import result_of

ROOT = Path(__file__).parents[3]
MARKUP = '\x1b[2J</pre><script>$\\oops{$ "漢\u202e\ud800\nforged'
FREE_TEXT = {"algorithm", "cause", "check", "claim", "event", "feature", "mutant", "name", "paper", "place"}
FREE_TEXT |= {"reason", "relation", "subject", "why_underspent"}


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, name, attributes):
        self.tags.append((name, dict(attributes)))

    def handle_data(self, text):
        self.text += text

    def values(self, attribute):
        return [attributes[attribute] for _, attributes in self.tags if attribute in attributes]

    def pictures(self):
        sources = [source.removeprefix("data:image/svg+xml;base64,") for source in self.values("src")]
        return [ElementTree.fromstring(base64.b64decode(source)) for source in sources]


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def record_of(kind):
    result = result_of(kind)
    return {"format_version": 1, "kind": kind, **to_record(result, type(result))}


def saved(record, folder):
    path = folder / "result.json"
    path.write_text(json.dumps(record))
    return path


def with_markup(record, key=None):
    if isinstance(record, dict):
        return {key: with_markup(value, key) for key, value in record.items()}
    if isinstance(record, list):
        return [MARKUP] if key in ("notes", "unfinished") else [with_markup(item) for item in record]
    is_text = key in FREE_TEXT and (isinstance(record, str) or key == "reason")
    return (record or "") + MARKUP if is_text else record


@pytest.mark.parametrize("kind", _CLASSES)
def test_every_kind_is_shown_from_a_file_and_its_text_stays_text(kind, tmp_path):
    path = saved(with_markup(record_of(kind)), tmp_path)
    text = run("report", path).stdout
    assert text == f"{dpcheck.load(path)}\n"
    assert all(line.isprintable() and not line.startswith("forged") for line in text.split("\n"))

    most = 0 if kind.startswith("asserted") else 3
    assert run("report", path, "--html", tmp_path / "page.html", "--pictures", most).exit_code == 0
    page = Page((tmp_path / "page.html").read_text("ascii"))
    assert "script" not in {name for name, _ in page.tags}
    assert ("<script>" in page.text) == ("<script>" in text)
    assert text.splitlines()[-1] in page.text
    assert all(link.startswith(("#", "data:")) for link in page.values("href") + page.values("src"))
    pictures = page.pictures()
    assert bool(pictures) == (most > 0 and kind not in ("baseline", "distribution", "exact", "one-run"))
    assert not any(part.tag.endswith("script") for picture in pictures for part in picture.iter())
    if kind in ("audit", "trace"):
        assert any("<script>$\\oops{$" in "".join(picture.itertext()) for picture in pictures)


def test_a_notebook_gets_the_text_and_the_pictures():
    page = Page(result_of("asserted-trace")._repr_html_())
    assert "could see" in page.text
    assert len(page.pictures()) == 2
    assert "html" not in {name for name, _ in page.tags}


def test_the_table_comes_first_with_trouble_on_top_and_links_to_the_evidence():
    page = Page(result_of("verify").to_html(pictures=1))
    names = [name for name, _ in page.tags]
    assert names.index("table") < names.index("details") < names.index("img")
    table = page.text[page.text.index("VerdictCheck") : page.text.index("Evidence")]
    assert table.index("careless") < table.index("NOT CAUGHT less noise") < table.index("count")
    assert {link[1:] for link in page.values("href")} == set(page.values("id"))
    assert len(page.values("open")) == len(page.pictures()) == 1
    assert "7 of these checks have only their text" in page.text


def test_a_regression_and_an_interruption_are_shown():
    worse = Comparison(
        subject="count", check="rate", status="regressed", changes=(Change("mean", 1, 2, True),)
    )
    result = result_of("verify")
    result = replace(
        result, checks=result.checks[:1], comparisons=(worse,), complete=False, unfinished=("late",)
    )
    text = Page(result.to_html(pictures=0)).text
    assert all(part in text for part in ("regressedbaselinerate", "WORSE", "INCOMPLETE", "late", "not run"))


def test_pictures_go_to_failures_and_then_to_each_entry_in_turn():
    checks = tuple(
        replace(c, algorithm=f"{n}") for n in range(40) for c in result_of("verify").checks[:4] * 5
    )
    checks += tuple(check for check in result_of("verify").checks if not check.passed)
    shown = share_pictures(checks, 42)
    assert shown.pop(len(checks) - 1) == 2
    assert len({checks[place].algorithm for place in shown}) == shown.total() == 40
    assert {(checks[place].kind, checks[place].mutant) for place in shown} == {("rate", None)}


def test_a_page_ignores_the_users_style_and_leaves_it_alone():
    plain = result_of("bound").to_html(pictures=1)
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "black"}):
        assert result_of("bound").to_html(pictures=1) == plain
        assert matplotlib.rcParams["axes.facecolor"] == "black"


def test_a_damaged_file_or_a_bad_target_loses_nothing(tmp_path):
    record, page = record_of("rate"), tmp_path / "page.html"
    record["points"][0]["x"] = "ten"
    path = saved(record, tmp_path)
    page.write_text("old")
    for options, message in [
        ([], "damaged"),
        (["--html", page], "damaged"),
        (["--html", path], "would overwrite the result"),
        (["--html", tmp_path / "no" / "page.html"], "cannot write"),
    ]:
        outcome = run("report", path, *options)
        assert (outcome.exit_code, outcome.stdout) == (2, "")
        assert message in outcome.stderr
    assert (page.read_text(), json.loads(path.read_text())) == ("old", record)


def test_verify_writes_a_page_and_keeps_its_exit_code(tmp_path):
    claims = tmp_path / "claims.py"
    claims.write_text(
        "from dataclasses import replace\n"
        "from tests.dpcheck.reports.results import entry\n"
        "ENTRIES = [replace(each := entry(mutant_scale=1.0), checks=each.checks[:1])]\n"
    )
    outcome = run("verify", claims, "--html", "-", "--json", tmp_path / "result.json")
    assert outcome.exit_code == 3
    assert outcome.stdout.startswith("<!DOCTYPE html>")
    assert "NOT CAUGHT less noise" in Page(outcome.stdout).text
    for option in ("--json", "--save-baseline"):
        assert "would overwrite" in run("verify", claims, "--html", claims, option, claims).stderr


@pytest.mark.slow
def test_the_example_finds_the_bug_and_writes_files_without_pyplot(tmp_path):
    example = ROOT / "examples" / "diffprivlib_regression.py"
    code = f"{example.read_text()}\nresult.to_html()\nassert 'matplotlib.pyplot' not in sys.modules"
    picture = tmp_path / "audit.png"
    outcome = subprocess.run([sys.executable, "-c", code, picture], cwd=ROOT, capture_output=True, text=True)
    assert outcome.returncode == 0, outcome.stderr
    assert outcome.stdout.startswith("violated")
    assert picture.stat().st_size < 100_000
