"""The claims of DPO and chi-PO, which are not private."""

import math

import numpy as np
from scipy.special import softmax

from dpcheck.algorithms.alignment.chi_po import chi_po
from dpcheck.algorithms.alignment.dpo import dpo
from dpcheck.algorithms.alignment.policy_class import log_linear_policies
from dpcheck.audits.alignment.claims import exactly
from dpcheck.audits.alignment.finite_classes import CLIPPED, SPACE, by_likelihood, formulas
from dpcheck.audits.alignment.finite_rates import UNTESTED, common_rates, rate_under_poor_coverage
from dpcheck.audits.errors import deviation
from dpcheck.audits.faults import Make, with_setting
from dpcheck.verification import Entry, Mutant, Setting, Size, Space


def _log_linear_deviation(setting: Setting, make: Make, rng: np.random.Generator) -> float:
    features = rng.normal(size=(setting.contexts, setting.actions, setting.dimension))
    parameters = rng.normal(size=(setting.members, setting.dimension))
    policies = log_linear_policies(features, parameters)
    found = make(reference=setting.reference, beta=setting.beta, policies=policies).candidates.policies
    return deviation((found, [softmax(features @ parameter, axis=1) for parameter in parameters]))


ENTRIES = (
    Entry(
        name="dpo",
        paper="Rafailov, Sharma, Mitchell, Ermon, Manning and Finn 2023",
        algorithm=dpo,
        space=SPACE,
        checks=(
            formulas(dpo, SPACE, by_likelihood, Mutant("chi-PO's link", chi_po)),
            exactly(
                "a class from log_linear_policies is proportional to exp(parameter . feature)",
                _log_linear_deviation,
                SPACE.without("zeros", "given", "rewards", "policies").but(dimension=Size(1, 4)),
                with_setting("the class in reverse", dpo, "policies", lambda policies, **_: policies[::-1]),
                cover="each",
            ),
            *common_rates(dpo, Space()),
        ),
        untested=UNTESTED,
    ),
    Entry(
        name="chi-po",
        paper="Huang, Zhan, Xie, Lee, Sun, Krishnamurthy and Foster 2025",
        algorithm=chi_po,
        space=CLIPPED,
        checks=(
            formulas(chi_po, CLIPPED, by_likelihood),
            *common_rates(chi_po, Space()),
            rate_under_poor_coverage(
                Space(),
                Mutant("DPO's link", dpo),
                with_setting(
                    "DPO's link, at beta = 1 / ln n", dpo, "beta", lambda beta, **_: -0.5 / math.log(beta)
                ),
            ),
        ),
        untested=UNTESTED,
    ),
)
