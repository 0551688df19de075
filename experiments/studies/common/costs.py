"""What the studies' estimates for `dry_run=true` share.

The constants are round figures from docs/benchmarks.md. A cost's `facts` count events and rows.
"""

from collections.abc import Sequence

from orchestrator import Cost

#: Counts of found sources fall as the SNR threshold to this power.
COUNT_SLOPE = -3.2
#: The stored size of one posterior draw with its statistics.
DRAW_BYTES = 180

_SECONDS_A_TERM = 2e-9
_SECONDS_A_BYTE = 6e-9


def total(fact: str, *costs: Cost) -> float:
    """Add up a fact over some tasks. One that lacks it counts as zero."""
    return sum(cost.facts.get(fact, 0) for cost in costs)


def copying_cost(_: object, /, *positional: Cost, **named: Cost | Sequence[Cost]) -> Cost:
    """Estimate a task that joins its inputs into one result."""
    inputs = list(positional)
    for value in named.values():
        inputs.extend([value] if isinstance(value, Cost) else value)
    size = sum(cost.size for cost in inputs)
    facts = {fact: total(fact, *inputs) for fact in ("rows", "events")}
    return Cost(0.1 + size * _SECONDS_A_BYTE + 0.01 * len(inputs), size, facts=facts)


def likelihood_cost(host_seconds: float, calls: float, rows: float, size: float) -> Cost:
    """Estimate a task that evaluates the population likelihood.

    Parameters
    ----------
    host_seconds
        The time spent outside the likelihood.
    calls, rows
        The number of points, and of PE samples and injections at each.
    size
        The bytes of its result.
    """
    on_device = calls * rows * _SECONDS_A_TERM
    return Cost(host_seconds + on_device, size, on_device)
