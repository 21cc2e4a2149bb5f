"""Claims written as data, and the runner that verifies them."""

from dpcheck.core.claims import DP
from dpcheck.verification.axes import OneOf, Scale, Size
from dpcheck.verification.checks import Audit, Bound, Exact, Mean, Mutant, Rate, Trace
from dpcheck.verification.entry import Entry
from dpcheck.verification.runner import verify
from dpcheck.verification.space import Derived, Setting, Space

__all__ = [
    "DP",
    "Audit",
    "Bound",
    "Derived",
    "Entry",
    "Exact",
    "Mean",
    "Mutant",
    "OneOf",
    "Rate",
    "Scale",
    "Setting",
    "Size",
    "Space",
    "Trace",
    "verify",
]
