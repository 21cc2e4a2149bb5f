"""The CPU that dpcheck needs to reach the bounds that DP-Sniper reaches with ten million samples.

python -m benchmarks.audit_peer PYTHON, where that interpreter can import dpsniper
"""

import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import dpcheck
from dpcheck.audits.classic import MECHANISMS

ROWS = {
    "laplace": "LaplaceMechanism",
    "noisy-max-3": "ReportNoisyMax3",
    "svt-1": "SparseVectorTechnique1",
    "svt-4": "SparseVectorTechnique4",
    "svt-6": "SparseVectorTechnique6",
    "prefix-sum": "PrefixSum",
}
BUDGETS = [digit * 10**exponent for exponent in range(4, 8) for digit in (1, 2, 3, 5)]


def medians(row, samples):
    """Of five audits: the bound and the CPU seconds."""
    runs = []
    for _ in range(5):
        began = time.process_time()
        result = dpcheck.audit(row.mechanism, row.pairs, samples=samples, confidence=0.9, workers=1)
        runs.append((result.epsilon_lower, time.process_time() - began))
    return map(statistics.median, zip(*runs, strict=True))


def main():
    command = [sys.argv[1], Path(__file__).with_name("dp_sniper.py"), str(10**7), *3 * list(ROWS.values())]
    runs = json.loads(subprocess.check_output(command).splitlines()[-1])
    peer = np.median(np.reshape(runs, (3, len(ROWS), 2)), axis=0)  # Its bounds vary much from run to run.
    print(
        "| Mechanism | DP-Sniper's bound | CPU seconds | dpcheck's samples | Bound | CPU seconds | Less CPU |"
    )
    print("|---" * 7 + "|")
    ratios = []
    for name, (target, seconds) in zip(ROWS, peer, strict=True):
        for samples in BUDGETS:
            bound, own = medians(MECHANISMS[name], samples)
            if bound > max(target, 0):
                break
        ratios.append(seconds / own)
        figures = (
            f"{target:.3f} | {seconds:.1f} | {samples:,} | {bound:.3f} | {own:.3f} | {ratios[-1]:.0f} times"
        )
        print(f"| {name} | {figures} |", flush=True)
    print(f"\ngeometric mean: {statistics.geometric_mean(ratios):.0f} times")


if __name__ == "__main__":
    main()
