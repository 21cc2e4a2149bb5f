"""Runs each check of some entries, on the real algorithm and on its mutants."""

from collections.abc import Iterable, Mapping
from functools import partial

from dpcheck.checks.tracing.result import TraceResult
from dpcheck.core.errors import UsageError, brief
from dpcheck.core.interrupts import safe_interrupts
from dpcheck.core.result import Verdict, counted
from dpcheck.core.seeds import resolve_seed
from dpcheck.core.types import ExecutorLike, PathName
from dpcheck.core.workers import Workers
from dpcheck.verification.axes import text_of
from dpcheck.verification.baselines.comparison import Comparison
from dpcheck.verification.baselines.records import Key, read_baseline, read_target, update_baseline
from dpcheck.verification.baselines.tracking import Tracker
from dpcheck.verification.checks import FALSE_ALARM, tuple_of
from dpcheck.verification.entry import Entry
from dpcheck.verification.jobs import Job
from dpcheck.verification.result import Crash, Outcome, Profile, Summary, VerifyResult
from dpcheck.verification.schedule import Schedule


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during `verify`. `result` holds the checks that had finished."""

    def __init__(self, result: VerifyResult) -> None:
        super().__init__()
        self.result = result


class IncompleteError(UsageError):
    """A check crashed, or the baseline could not be saved. `result` holds all the rest."""

    def __init__(self, message: str, result: VerifyResult) -> None:
        super().__init__(message)
        self.result = result

    def __reduce__(self) -> tuple[type, tuple[str, VerifyResult]]:
        return type(self), (str(self), self.result)


@safe_interrupts()
def verify(
    entries: Entry | Iterable[Entry],
    *,
    seed: int | None = None,
    profile: Profile = "thorough",
    baseline: PathName | None = None,
    save_baseline: PathName | None = None,
    workers: int | None = None,
    executor: ExecutorLike | None = None,
    at: Mapping[str, object] | None = None,
) -> VerifyResult:
    """Run every check at a false-alarm rate of 1e-6, and then the same check on each of its mutants.

    A check that has a space runs at several settings, drawn from the seed, which share that rate.

    Parameters
    ----------
    entries : Entry or iterable of Entry
    seed : int, optional
        Each check's seed follows from this one and from its own name, so it does not depend on what
        else is verified, nor on the workers. By default a fresh one, which the result reports.
    profile : {"thorough", "quick"}
        Quick leaves out the mutants.
    baseline : path, optional
        A saved baseline. A regret, a slope or a spend that is significantly worse is a violation.
    save_baseline : path, optional
        Where to save those figures and any violating witness. Figures that were compared stay as they were.
    workers : int, optional
        The number of processes that run checks side by side.
    executor : concurrent.futures.Executor or Dask client, optional
        Runs the checks in place of those processes.
    at : mapping of str to object, optional
        Fixes these values of the settings, and runs only the checks whose space holds them. With the
        seed of a run, it repeats that run's result at one setting.

    Returns
    -------
    VerifyResult
        The verdict, and the full result of each check on the algorithm and on each mutant.

    Raises
    ------
    UsageError
        If a check raised or lost its worker. The others run first, and are in its attribute `result`.
    KeyboardInterrupt
        With the checks that had finished in its attribute `result`.

    Notes
    -----
    A lost worker takes its pool with it. The checks that were running then run again in a new pool, one at
    a time and with the same seeds. If they all finish, the verdict stands, and `retried` names them. A given
    `executor` cannot be replaced: if it stays broken, the remaining checks go under `unfinished`. With one
    worker, which is the command's default for one entry, checks run in the calling process, and a
    segmentation fault or `os._exit()` ends it.

    Examples
    --------
    >>> from dpcheck.verification import Entry, Mean, Mutant
    >>> fair = Mean(
    ...     "heads come up half of the time",
    ...     sample=lambda chance, rng, size: rng.random(size) < chance,
    ...     expected=0.5,
    ...     samples=10_000,
    ...     mutants=[Mutant("bent", 0.6)],
    ... )
    >>> verify(Entry(name="coin", paper="Bernoulli 1713", algorithm=0.5, checks=[fair]), seed=0).verdict
    'consistent'
    """
    listed = tuple_of("entries", [entries] if isinstance(entries, Entry) else entries, Entry)
    names = {entry.name for entry in listed}
    if len(names) < len(listed):
        raise UsageError(f"entries must have distinct names, got {brief([entry.name for entry in listed])}")
    if profile not in ("quick", "thorough"):
        raise UsageError(f'profile must be "quick" or "thorough", got {brief(profile)}')
    if not isinstance(at, Mapping | None):
        raise UsageError(f"at must map names to values, got {brief(at)}")
    pins = {name: text_of(value) for name, value in (at or {}).items()}
    if pins and not (baseline is None and save_baseline is None):
        raise UsageError("--at, or at=, cannot go with a baseline, which is kept at each check's own setting")
    seed, saved = resolve_seed(seed), None if baseline is None else read_baseline(baseline)
    if save_baseline is not None:
        read_target(save_baseline)

    def job(entry: Entry, place: int) -> Job:
        check = entry.checks[place]
        key = Key(entry.name, f"{check.kind}: {check.claim}")
        tracker = Tracker.of(key, saved, is_saving=save_baseline is not None, false_alarm=FALSE_ALARM)
        mutants = range(len(check.mutants)) if profile == "thorough" else ()
        is_alone = workers is None and executor is None
        return Job(entry, place, seed, tracker, (None, *mutants), None if is_alone else 1, pins)

    jobs = [job(entry, place) for entry in listed for place in range(len(entry.checks))]
    if pins and not (jobs := [each for each in jobs if each.space]):
        raise UsageError(f"no check has a space that holds {brief(pins)}; `dpcheck list --json -` shows them")
    schedule, is_interrupted = Schedule(jobs, partial(Workers, workers, executor)), False
    try:
        schedule.run()
    except KeyboardInterrupt:
        is_interrupted = True
    done, keys = schedule.done, [job.tracker.key for job in jobs]
    finished = [done[key] for key in keys if key in done]
    outcomes = [run for each in finished for run in each.result if isinstance(run, Outcome)]
    crashes = [run for each in finished for run in each.result if isinstance(run, Crash)]
    comparisons = [each.comparison for each in finished if each.comparison]
    removed = saved.removed(keys, names) if saved else []
    comparisons += [Comparison(**key._asdict(), status="removed") for key in removed]
    is_complete = len(done) == len(jobs) and not crashes
    result = VerifyResult(
        verdict=_verdict(outcomes, comparisons, is_complete=is_complete),
        checks=tuple(outcomes),
        entries=tuple(_summary(entry, outcomes) for entry in listed),
        false_alarm=FALSE_ALARM,
        seed=seed,
        profile=profile,
        mutants_left_out=sum(len(job.check.mutants) for job in jobs if profile == "quick"),
        comparisons=tuple(comparisons),
        complete=is_complete,
        unfinished=tuple(", ".join(key) for key in keys if key not in done),
        crashes=tuple(crashes),
        retried=tuple(", ".join(key) for key in schedule.retried),
        pinned=tuple(pins.items()),
    )
    problems = [] if is_complete or is_interrupted else [_what_is_missing(result)]
    if save_baseline is not None:
        try:
            update_baseline(
                save_baseline, {key: done[key].record if key in done else None for key in keys}, names
            )
        except UsageError as error:
            problems.append(str(error))
    if is_interrupted:
        raise Interrupted(result)
    if problems:
        if result.verdict == "violated":
            problems.append("the checks that finished found a violation")
        raise IncompleteError("; ".join(problems), result)
    return result


def _what_is_missing(result: VerifyResult) -> str:
    parts = [str(crash) for crash in result.crashes[:1]]
    if len(result.crashes) > 1:
        parts.append(f"{len(result.crashes) - 1} more crashed")
    if result.unfinished:
        parts.append(f"no worker was left for {counted(len(result.unfinished), 'more check')}")
    return "; ".join(parts)


def _verdict(outcomes: list[Outcome], comparisons: list[Comparison], *, is_complete: bool) -> Verdict:
    verdicts = {each.verdict for each in comparisons} | {each.verdict for each in outcomes if not each.mutant}
    if "violated" in verdicts:
        return "violated"
    has_passed = is_complete and verdicts == {"consistent"} and all(outcome.passed for outcome in outcomes)
    return "consistent" if has_passed else "inconclusive"


def _summary(entry: Entry, outcomes: list[Outcome]) -> Summary:
    real = [outcome.result for outcome in outcomes if outcome.algorithm == entry.name and not outcome.mutant]
    shares = [result.budget_share for result in real if isinstance(result, TraceResult)]
    return Summary(
        name=entry.name,
        paper=entry.paper,
        guarantee=None if isinstance(entry.guarantee, type) else entry.guarantee,
        relation=entry.relation,
        share_spent=max((share for share in shares if share is not None), default=None),
        why_underspent=entry.why_underspent,
        untested=tuple(entry.untested.items()),
        promise=entry.promise,
        space=str(entry.space or ""),
        unvaried=tuple(entry.unvaried() if entry.space else ()),
    )
