"""An algorithm's claims, as data that a reader can check against its paper."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import get_args

from dpcheck.core.claims import Claim
from dpcheck.core.errors import UsageError, brief
from dpcheck.verification.arguments import arguments_of
from dpcheck.verification.axes import Fixed
from dpcheck.verification.checks import Algorithm, Check, CurveCheck, PrivacyCheck, one_line, tuple_of
from dpcheck.verification.space import Space

_KINDS_OF_CLAIM = {"GDP": "mu-GDP", "ZCDP": "rho-zCDP", "RDP": "Renyi DP", "DP": "epsilon-DP"}


@dataclass(frozen=True, kw_only=True)
class Entry:
    """What one algorithm claims, and how each claim is checked. Making an entry runs nothing.

    Parameters
    ----------
    name : str
        What `dpcheck verify` calls it: lower-case words joined by hyphens.
    paper : str
        Where the claims come from.
    algorithm : object
        What every check is handed, and what a mutant stands in for. Usually the function that
        makes the mechanism or the learner.
    checks : sequence of Audit, Trace, Rate, Bound, Mean or Exact
    guarantee : DP, GDP, ZCDP or RDP, optional
        The privacy claim. None claims no privacy. With a space it may be the class itself, such as `DP`,
        whose parameters each setting then holds by name.
    relation : str
        Which inputs are neighbours, and what is shown of the output. A guarantee needs one.
    untested : mapping of str to str
        Each claim of the paper that no check covers, and why. An argument that no check varies is
        named here between backticks.
    why_underspent : str, optional
        Why no pair can spend 80% of the guarantee, if none can.
    space : Space, optional
        The settings at which the claims are made. Each check runs at several, unless it has its own `over`.
    makers : sequence of callable, optional
        The functions whose arguments the checks should vary. By default `algorithm`, if it is a function.

    Examples
    --------
    >>> from dpcheck.verification import DP, Entry, Mutant, Trace
    >>> def noisy_count(scale):
    ...     return lambda data, noise: noise.laplace(len(data), scale=scale)
    >>> halved = Mutant("halved noise", noisy_count(0.5))
    >>> entry = Entry(
    ...     name="noisy-count",
    ...     paper="Dwork, McSherry, Nissim and Smith 2006",
    ...     algorithm=noisy_count(1.0),
    ...     guarantee=DP(1.0),
    ...     relation="add or remove one record",
    ...     checks=[Trace("the count spends at most epsilon", pairs=[([], [7])], mutants=[halved])],
    ... )
    >>> [check.kind for check in entry.checks]
    ['trace']
    """

    name: str
    paper: str
    algorithm: Algorithm
    checks: Sequence[Check]
    guarantee: Claim | type[Claim] | None = None
    relation: str = ""
    untested: Mapping[str, str] = field(default_factory=dict)
    why_underspent: str = ""
    space: Space | None = None
    makers: Sequence[Callable[..., object]] = ()

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", self.name)):
            raise UsageError(f"name must be lower-case words joined by hyphens, got {brief(self.name)}")
        one_line("paper", self.paper)
        object.__setattr__(self, "checks", tuple_of("checks", self.checks, Check))
        if not isinstance(self.untested, Mapping):
            raise UsageError(f"untested must map each claim to its reason, got {brief(self.untested)}")
        object.__setattr__(self, "untested", MappingProxyType(dict(self.untested)))
        for (kind, claim), uses in Counter((check.kind, check.claim) for check in self.checks).items():
            if uses > 1:
                raise UsageError(f"{self.name} has {uses} {kind} checks of {brief(claim)}; word them apart")
        if not isinstance(self.space, Space | None):
            raise UsageError(f"space must be a Space, got {brief(self.space)}")
        if not (isinstance(self.makers, Sequence) and all(map(callable, self.makers))):
            raise UsageError(f"makers must be a list of functions, got {brief(self.makers)}")
        for check in self.checks:
            check.refuse_misfit(check.space_within(self.space))
        self._refuse_loose_guarantee()

    @property
    def promise(self) -> str:
        """The guarantee in words, or nothing."""
        if not isinstance(self.guarantee, type):
            return str(self.guarantee or "")
        kind = _KINDS_OF_CLAIM[self.guarantee.__name__]
        has_delta = any("delta" in space.texts() for space in self._spaces())
        return "(epsilon, delta)-DP" if kind == "epsilon-DP" and has_delta else kind

    def unvaried(self) -> list[str]:
        """The arguments of `makers` that no check varies, and that `untested` does not name."""
        named = set(re.findall(r"`(\w+)`", " ".join(self.untested)))
        named |= {check.varies for check in self.checks if isinstance(check, CurveCheck)}
        fixed: dict[str, str] = {}
        for space in self._spaces():
            named |= set(space.derived)
            for name, axis in space.axes.items():
                if not isinstance(axis, Fixed) or fixed.setdefault(name, str(axis)) != str(axis):
                    named.add(name)
        makers = self.makers or [self.algorithm] * callable(self.algorithm)
        arguments = dict.fromkeys(name for make in makers for name in arguments_of(make))
        return [name for name in arguments if name not in named]

    def _spaces(self) -> list[Space]:
        return [space for check in self.checks if (space := check.space_within(self.space))]

    def _refuse_loose_guarantee(self) -> None:
        is_checked = any(isinstance(check, PrivacyCheck) for check in self.checks)
        if self.guarantee is None and not is_checked:
            return
        if not (isinstance(self.guarantee, Claim) or self.guarantee in get_args(Claim)):
            raise UsageError(
                f"guarantee of {self.name} must be DP, GDP, ZCDP or RDP, got {brief(self.guarantee)}"
            )
        if not is_checked:
            raise UsageError(f"nothing checks the guarantee of {self.name}; add a Trace or an Audit")
        one_line("relation", self.relation)
        for check in self.checks:
            is_open = isinstance(check, PrivacyCheck) and not (
                check.guarantee or check.space_within(self.space)
            )
            if is_open and isinstance(self.guarantee, type):
                raise UsageError(
                    f"{brief(check.claim)} has no setting to take the guarantee's parameters from; "
                    "give space=, over= or a guarantee such as DP(1.0)"
                )
