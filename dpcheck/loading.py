"""Reads saved results back."""

from importlib import import_module
from typing import Any

from dpcheck.core.result import read_saved
from dpcheck.core.types import PathName

_CLASSES = {
    "audit": ("checks.blackbox.result", "AuditResult"),
    "baseline": ("verification.baselines.records", "Baseline"),
    "bound": ("checks.rates.result", "BoundResult"),
    "compare": ("online.result", "CompareResult"),
    "distribution": ("checks.assertions.result", "DistributionResult"),
    "exact": ("verification.exact", "ExactResult"),
    "mean": ("checks.assertions.result", "MeanResult"),
    "one-run": ("checks.onerun.result", "OneRunResult"),
    "privacy": ("checks.privacy.result", "PrivacyResult"),
    "rate": ("checks.rates.result", "RateResult"),
    "trace": ("checks.tracing.result", "TraceResult"),
    "verify": ("verification.result", "VerifyResult"),
}


def load(path: PathName) -> Any:
    """Read a result that `to_json()` or `--json` wrote. Nothing in the file is unpickled or evaluated.

    Parameters
    ----------
    path : str or path
        A JSON file, from this release of dpcheck or an earlier one.

    Returns
    -------
    Result or Baseline
        Of the class that was saved, such as `AuditResult`.
    """
    return read_saved(path, _class_of)


def _class_of(kind: str) -> type | None:
    if (base := kind.removeprefix("asserted-")) not in _CLASSES:
        return None
    module, name = _CLASSES[base]
    cls = getattr(import_module(f"dpcheck.{module}"), name)
    if kind == base:
        return cls
    from dpcheck.checks.assertions.result import ASSERTABLE, asserted_class  # It loads scipy.

    return asserted_class(cls) if base in ASSERTABLE else None
