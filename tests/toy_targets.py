"""Likelihoods with a narrow mode that tempering loses. The evidence of each is 1."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from experiments.sampling import Evaluation

#: The dimensions, and each normal's mass, centre and width.
HIDDEN_MODES = {
    "13 dimensions": (13, ((0.5, 0.35, 0.06), (0.5, 0.75, 0.03))),
    "8 dimensions": (8, ((0.5, 0.35, 0.06), (0.5, 0.75, 0.02))),
    "spike": (6, ((0.1, 0.5, 0.1), (0.9, 0.5, 0.01))),
}


@dataclass(frozen=True)
class Normals:
    dimensions: int
    parts: tuple

    def allows(self, unit):
        return np.ones(len(unit), bool)

    def evaluate(self, unit):
        terms = [
            np.log(mass) + stats.norm.logpdf(unit, *shape).sum(1) for mass, *shape in self.parts
        ]
        return Evaluation(np.logaddexp.reduce(terms), np.full(len(unit), -1.0), {})
