"""Writes the catalogue's pages, and CI's baseline: python -m docs.make_catalogue [FAMILY | NAME]...

The entries named are measured, and their baseline is saved. The rest keep their figures, unless their
claims have changed. With no name nothing is run.
"""

import re
import sys
from pathlib import Path

from dpcheck.audits.catalogue import entries, families
from dpcheck.verification import Bound, Rate, Trace, verify

DOCS = Path(__file__).parent
BASELINE = DOCS.parent / ".ci/baseline.json"
SEED = 0  # That of CI.
NOT_MEASURED = "not measured"

# The title of each family, and the page of the manual that describes it.
FAMILIES = {
    "mechanisms": ("Mechanisms", "mechanisms.md"),
    "continual": ("Continual sums", "mechanisms.md"),
    "convex": ("Online convex optimisation", "online-convex-optimisation.md"),
    "bandits": ("Bandits", "bandits.md"),
    "contextual": ("Contextual bandits", "contextual-bandits.md"),
    "reinforcement": ("Reinforcement learning", "reinforcement-learning.md"),
    "alignment": ("Alignment", "alignment.md"),
}

INDEX = f"""\
# The catalogue

`dpcheck verify NAME` checks each claim of an algorithm at a false-alarm rate of 1e-6, and runs the same
check on mutants, which it must catch. Guarantees are for real arithmetic. Each name below leads to the
algorithm's claims, with their settings and what was measured.

A setting such as `epsilon = 0.1 to 10` is a range, from which every run [draws several
values](verifying.md#state-the-settings). The figures come from one run of `dpcheck verify NAME --profile
quick --seed {SEED}`, and depend on no clock. A slope is that of the logarithm of the regret or error on
that of the grid, and its approximate interval holds with probability 1 - 1e-6. A check stops once it can
decide, so an interval is only as narrow as its verdict needs. A spend, an error or a ratio to a bound is
the largest over the settings drawn, and the errors of exact formulas are rounding, which varies with the
processor. `python -m docs.make_catalogue NAME` measures them again and writes these pages."""

FAMILY = """\
# The catalogue: {lower}

[The manual](../{manual}) describes these algorithms, and [the index](../catalogue.md) says how the figures
were measured."""


def escaped(text):
    return re.sub(r"([*_|<\[])", r"\\\1", text)


def number(x):
    if isinstance(x, int) and x < 10**6:
        return str(x)
    return (
        f"2^{int(x).bit_length() - 1}"
        if x >= 10**6 and x == int(x) and int(x).bit_count() == 1
        else f"{x:.4g}"
    )


def settings(entry, check):
    """Where a check only narrows the entry's space, what differs."""
    space = check.space_within(entry.space)
    own, usual = space.texts() if space else {}, entry.space.texts() if entry.space else {}
    if usual and set(own) | {getattr(check, "varies", "")} >= set(usual):
        parts = [f"{name} = {text}" for name, text in own.items() if usual.get(name) != text]
        parts += ["the rest as above" if parts else "as above"] * (len(parts) < len(own))
    else:
        parts = [f"{name} = {text}" for name, text in own.items()]
    if isinstance(check, Rate | Bound) and check.grid is not None:
        grid, where = (
            (check.grid(space.reference), " (at the first setting)")
            if callable(check.grid)
            else (check.grid, "")
        )
        parts.append(f"grid: {check.varies or 'x'} = {', '.join(map(number, grid))}{where}")
    return "; ".join(parts)


def claim(check):
    notes = []
    if isinstance(check, Trace) and check.least_share and not callable(check.least_share):
        notes.append(f"at least {100 * check.least_share:g}% is spent")
    if isinstance(check, Rate | Bound):
        notes.append("two-sided" if check.tight else "one-sided")
        notes += [f"the {check.quantile:g} quantile"] if check.quantile else []
        notes += [f"tolerance {check.tolerance:g}: {check.why_tolerant}"] if check.why_tolerant else []
    return f"{check.claim} ({'; '.join(notes)})" if notes else check.claim


def measured(outcome):
    result, count = outcome.result, len(outcome.trials)
    where = f", over {count} settings" if count > 1 else ""
    if outcome.kind == "trace":
        return f"spends {result.budget_share:.1%}{where}"
    if outcome.kind == "rate":
        low, high = result.interval
        first = f", at the first of {count} settings" if count > 1 else ""
        return f"slope {result.slope:.3f} ({low:.3f} to {high:.3f}), claimed {result.bound_slope:.3f}{first}"
    if result.kind == "mean" and count > 1:
        return f"agrees at {count} settings; at the first, {outcome.figure}"
    return outcome.figure + where


def section(entry, figures=None):
    privacy = (
        f"Guarantee: {entry.promise}. Relation: {entry.relation}."
        if entry.guarantee
        else "No privacy is claimed."
    )
    lines = [f"## {entry.name}", "", escaped(f"{entry.paper}. {privacy}"), ""]
    lines += [escaped(f"Settings: {entry.space}."), ""] if entry.space else []
    lines += ["| Check | Claim | Settings | Mutants | Measured |", "|---|---|---|---|---|"]
    for check, figure in zip(entry.checks, figures or [NOT_MEASURED] * len(entry.checks), strict=True):
        mutants = "; ".join(mutant.name for mutant in check.mutants)
        cells = (check.kind, claim(check), settings(entry, check), mutants, figure)
        lines.append(f"| {' | '.join(map(escaped, cells))} |")
    notes = [f"Untested: {claim} ({why})." for claim, why in entry.untested.items()]
    if entry.why_underspent:
        notes.append(f"No pair spends 80% of the guarantee: {entry.why_underspent}.")
    return "\n".join([*lines, *([""] if notes else []), *(f"- {escaped(note)}" for note in notes)])


def without_figures(text):
    return re.sub(r" \| [^|\n]* \|$", "", text, flags=re.MULTILINE)


def family_page(family, members, old, figures):
    """A section of the `old` page stays while it states what its entry does, and has no new `figures`."""
    kept = {without_figures(text): text for text in re.split(r"\n\n(?=## )", old.rstrip())}
    sections = []
    for entry in members:
        text = section(entry, figures.get(entry.name))
        sections.append(text if entry.name in figures else kept.get(without_figures(text), text))
    title, manual = FAMILIES[family]
    return "\n\n".join([FAMILY.format(lower=title.lower(), manual=manual), *sections]) + "\n"


def index(found):
    parts = [INDEX]
    for family, members in found.items():
        rows = [
            f"| [{entry.name}](catalogue/{family}.md#{entry.name}) | {escaped(entry.paper)} | "
            f"{entry.promise or 'none'} | {len(entry.checks)} |"
            for entry in members
        ]
        table = ["| Algorithm | Paper | Guarantee | Claims |", "|---|---|---|---|", *rows]
        parts += [f"## {FAMILIES[family][0]}", "\n".join(table)]
    return "\n\n".join(parts) + "\n"


def pages(figures):
    """What each file should hold. `figures` maps the names of entries to one text for each check."""
    found = dict(sorted(families().items(), key=lambda each: list(FAMILIES).index(each[0])))
    texts = {DOCS / "catalogue.md": index(found)}
    for family, members in found.items():
        path = DOCS / "catalogue" / f"{family}.md"
        texts[path] = family_page(family, members, path.read_text() if path.exists() else "", figures)
    return texts


def measure(entry):
    result = verify(entry, profile="quick", seed=SEED, save_baseline=BASELINE, workers=1)
    if result.verdict != "consistent":
        sys.exit(str(result))
    return [measured(outcome) for outcome in result.checks]


def write(figures):
    for path, text in pages(figures).items():
        path.write_text(text)


if __name__ == "__main__":
    chosen = [entry for name in sys.argv[1:] for entry in families().get(name) or entries(name)]
    write({})
    for entry in chosen:
        write({entry.name: measure(entry)})
        print(f"measured {entry.name}", flush=True)
