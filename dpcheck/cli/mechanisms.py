"""The commands that run a user's mechanism: `check`, `audit`, `trace` and `replay`."""

from typing import TYPE_CHECKING, Any

import click

import dpcheck
from dpcheck.cli import options
from dpcheck.cli.output import reported
from dpcheck.cli.user_code import load_object, parse_json

if TYPE_CHECKING:
    from dpcheck.core.result import Result


_paired = click.option(
    "--paired/--no-paired",
    default=True,
    help="Run both inputs on the same randomness, where that is possible.",
)
_rests_on = click.option(
    "--rests-on", metavar="TEXT", help="What the proof rests on; or composition, if on nothing more."
)


@click.command()
@click.argument("mechanism", metavar="FILE.py:FUNCTION")
@options.pairs
@options.data
@options.claim
@click.option("--samples", type=int, metavar="N", help="The most calls for the audit.")
@click.option("--seconds", type=float, metavar="S", help="The most time to take.")
@options.confidence
@options.observe
@_rests_on
@options.workers
@options.scheduler
@options.seed
@reported
def check(mechanism: str, **given: Any) -> "Result":
    """Check a mechanism's privacy: trace its code as it is written, then audit its outputs."""
    return options.call(dpcheck.check_privacy, load_object(mechanism), **given)


@click.command()
@click.argument("mechanism", metavar="FILE.py:FUNCTION")
@options.pairs
@options.data
@options.claim
@options.budget
@options.confidence
@options.observe
@click.option("--floating-point", is_flag=True, help="Also examine the low bits of floats.")
@_paired
@options.workers
@options.scheduler
@options.seed
@reported
def audit(mechanism: str, **given: Any) -> "Result":
    """Audit a mechanism on neighbouring inputs.

    With a claim, stop once it is refuted. Without one, seek the tightest lower bound on epsilon.
    """
    return options.call(dpcheck.audit, load_object(mechanism), **given)


@click.command()
@click.argument("mechanism", metavar="FILE.py:FUNCTION")
@options.pairs
@options.data
@options.claim
@click.option("--runs", type=int, metavar="N", help="Runs of each pair in each direction.")
@click.option("--seconds", type=float, metavar="S", help="The most time to search for.")
@options.observe
@_rests_on
@click.option(
    "--stand-in",
    multiple=True,
    metavar="CALL=FILE.py:NAME",
    help="A noise call that is not followed, and what to trace in its place. Repeatable.",
)
@options.seed
@reported
def trace(mechanism: str, stand_in: tuple[str, ...], **given: Any) -> "Result":
    """Add up what a mechanism's noisy releases spend."""
    function, calls = load_object(mechanism), [text.partition("=") for text in stand_in]
    stand_ins = {call: load_object(name) if name else None for call, _, name in calls}
    return options.call(dpcheck.trace, function, stand_in=stand_ins, **given)


@click.command()
@click.argument("result", metavar="RESULT.json")
@click.argument("mechanism", metavar="FILE.py:FUNCTION")
@click.option("--pair", nargs=2, metavar="D0 D1", help="The inputs, as JSON, if the result has none.")
@options.budget
@click.option("--confidence", type=float, help="Default: that of the saved result.")
@options.observe
@_paired
@options.workers
@options.scheduler
@options.seed
@reported
def replay(result: str, mechanism: str, pair: tuple[str, str] | None, **given: Any) -> "Result":
    """Recount a saved audit's pair and event on fresh samples."""
    inputs = tuple(map(parse_json, pair)) if pair else None
    return options.call(dpcheck.replay, result, load_object(mechanism), pair=inputs, **given)
