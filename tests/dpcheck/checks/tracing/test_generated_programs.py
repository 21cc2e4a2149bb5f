"""Programs with a known spend, put together from idioms; and the classic mechanisms in plain numpy."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dpcheck import trace
from dpcheck.audits.classic import MECHANISMS
from tests.dpcheck.checks.tracing.idioms import IDIOMS, PAIR

AFTERWARDS = [
    lambda outputs, rng: outputs,
    lambda outputs, rng: dict(enumerate(outputs)),
    lambda outputs, rng: outputs[::-1],
    lambda outputs, rng: outputs[:1],
    lambda outputs, rng: [outputs[index] for index in rng.permutation(len(outputs))],
    lambda outputs, rng: (outputs, rng.random(), rng.normal(size=2)),
]


def program(steps, afterwards, data, rng):
    return afterwards([IDIOMS[name](data, rng, 1 / share) for name, share in steps], rng)


STEPS = st.lists(
    st.tuples(st.sampled_from(list(IDIOMS)), st.sampled_from([0.1, 0.37, 1.0])), min_size=1, max_size=3
)


@pytest.mark.parametrize("examples", [40, pytest.param(600, marks=pytest.mark.slow)])
def test_a_program_that_meets_its_claim_is_never_accused(examples):
    verdicts = []

    @settings(max_examples=examples, deadline=None, derandomize=True, database=None)
    @given(STEPS, st.sampled_from(AFTERWARDS), st.sampled_from([0, 1e-6]))
    def check(steps, afterwards, delta):
        claimed = sum(share for _, share in steps)
        result = trace(partial(program, steps, afterwards), [PAIR], epsilon=claimed, delta=delta, runs=1)
        assert result.verdict != "violated", str(result)
        verdicts.append(result.verdict)
        if result.verdict == "consistent" and not delta and afterwards in AFTERWARDS[:3]:
            assert result.epsilon_spent == pytest.approx(claimed)

    check()
    assert verdicts.count("consistent") > len(verdicts) / 2


def sampled_count(data, rng, b):
    return (rng.random(len(data)) < 0.5).sum() + rng.laplace(0, b)


@pytest.mark.parametrize("beside", [*IDIOMS.values(), sampled_count], ids=lambda step: step.__name__)
@pytest.mark.parametrize(("law", "parameter"), [("exponential", 10), ("gumbel", 0), ("geometric", 0.09)])
def test_skewed_noise_passes_beside_no_other_release(law, parameter, beside):
    def release(data, rng):
        return beside(data, rng, 10), len(data) + getattr(rng, law)(parameter)

    assert trace(release, [PAIR], epsilon=5, runs=1).verdict != "consistent"


def compared_unseen(data, rng):
    """True with chance 0.025 on one input, and 0.0012 on the other."""
    return float(rng.laplace()) > 3 * (len(data) - 2)


def compared_twice(data, rng):
    """The answers differ only on the larger input."""
    noise = rng.laplace(0, 10)
    return len(data) + noise > 3, noise > 0


@pytest.mark.parametrize("beside", IDIOMS)
@pytest.mark.parametrize("fault", [compared_unseen, compared_twice])
def test_a_draw_that_is_not_followed_passes_beside_no_other_release(fault, beside):
    def release(data, rng):
        return IDIOMS[beside](data, rng, 10), fault(data, rng)

    assert trace(release, [PAIR], epsilon=1, runs=1).verdict != "consistent"


@pytest.mark.parametrize("beside", IDIOMS)
def test_a_noisy_max_whose_winner_stays_is_not_free(beside):
    steps = [(beside, 0.1), ("gumbel_max", 0.1)]
    assert trace(partial(program, steps, AFTERWARDS[0]), [PAIR], epsilon=0.15, runs=1).verdict != "consistent"


def test_a_noisy_max_is_charged_beside_a_randomised_response():
    steps = [("gumbel_max", 0.1), ("randomised_response", 0.1)]
    result = trace(partial(program, steps, AFTERWARDS[0]), [PAIR], epsilon=0.2, delta=1e-6, runs=1)
    assert result.verdict == "consistent", str(result)


def sparse_vector(data, rng, bar=1.0, bar_scale=20, scale=40, stop=1, value=None):
    bar, answers = bar + rng.laplace(0, bar_scale), []
    for query in data:
        noisy = query + rng.laplace(0, scale) if scale else query
        answers.append(False if noisy < bar else value(query, noisy, rng) if value else True)
        if sum(answer is not False for answer in answers) == stop:
            break
    return answers


def rappor(data, rng, high):
    bits = np.isin(np.arange(20), {0: [0, 11, 18], 1: [3, 10, 13], 2: [7, 10, 11, 19]}[int(data[0])])
    return rng.random(20) < np.where(bits, high, 1 - high)


def noisy(data, rng, scale):
    return data + rng.laplace(0, scale, len(data))


_SVT_3 = partial(sparse_vector, value=lambda query, noisy, rng: noisy)
_SVT_4 = partial(sparse_vector, bar_scale=40, scale=40 / 3)
PLAIN = {
    "laplace": partial(noisy, scale=10),
    "truncated-geometric": lambda data, rng: np.clip(
        data[0] + (rng.geometric(1 / 9) - rng.geometric(1 / 9)), 0, 5
    ),
    "histogram-1": partial(noisy, scale=10),
    "histogram-2": partial(noisy, scale=0.1),
    "noisy-max-1": lambda data, rng: noisy(data, rng, 20).argmax(),
    "noisy-max-2": lambda data, rng: (data + rng.exponential(20, 5)).argmax(),
    "noisy-max-3": lambda data, rng: noisy(data, rng, 20).max(),
    "noisy-max-4": lambda data, rng: (data + rng.exponential(20, 5)).max(),
    "svt-1": partial(sparse_vector, bar=0.5),
    "svt-2": sparse_vector,
    "svt-3": partial(_SVT_3, scale=20),
    "svt-4": _SVT_4,
    "svt-5": partial(sparse_vector, scale=0, stop=None),
    "svt-6": partial(sparse_vector, scale=20, stop=None),
    "rappor": partial(rappor, high=0.5125),
    "one-time-rappor": partial(rappor, high=0.525),
    "laplace-parallel": lambda data, rng: data + rng.laplace(0, 200, 20),
    "svt-34-parallel": lambda data, rng: (_SVT_3(data, rng, stop=2), _SVT_4(data, rng, stop=2)),
    "prefix-sum": lambda data, rng: noisy(data, rng, 10).cumsum(),
    "numerical-svt": partial(
        sparse_vector,
        bar_scale=30,
        scale=120,
        stop=2,
        value=lambda query, noisy, rng: query + rng.laplace(0, 60),
    ),
}


@pytest.mark.parametrize("name", MECHANISMS)
def test_no_classic_mechanism_is_accused_of_more_than_it_spends(name):
    row = MECHANISMS[name]
    true_epsilon = min(
        row.true_epsilon or 2.0, 100.0
    )  # Where it is not known, the sum of both parts' is less.
    result = trace(PLAIN[name], row.pairs, epsilon=1.001 * true_epsilon, runs=1)
    if true_epsilon < 100:
        assert result.verdict != "violated", str(result)
    else:
        assert result.verdict != "consistent"
