"""How alike two items' scores are expected to be, with the weight of each likeness learnt."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from nextlabel.models.default.kernels import (
    SMALL,
    Blocks,
    Kernel,
    SumKernel,
    even_kernel,
    inverse_root,
)

FEATURES_VARIANCE, OWN_VARIANCE, LONE_VARIANCE = 3.0, 0.5, 3.0
"""Of a score, before any answer: from features, from the item itself, and from that alone."""
LOG_VARIANCE = 2.0
"""The prior variance of each weight's logarithm."""
STEPS = 8


@dataclass(frozen=True, eq=False)
class LinearKernel:
    """Lets scores rise steadily with a table's columns, or with the length of a text."""

    block: str
    centre: np.ndarray
    spread: float

    @classmethod
    def of(cls, block: str, sample: Blocks) -> "LinearKernel":
        columns = _columns(sample, block)
        return cls(block, columns.mean(axis=0), float(columns.var(axis=0).sum()) + 1e-3)

    def __call__(self, rows: Blocks, others: Blocks) -> np.ndarray:
        left, right = (_columns(some, self.block) - self.centre for some in (rows, others))
        return left @ (right.T / self.spread)


def _columns(rows: Blocks, block: str) -> np.ndarray:
    found = rows.named[block]
    return np.log1p(np.diff(found.indptr), dtype=np.float32)[:, None] if block == "words" else found


@dataclass(frozen=True, eq=False)
class Prior:
    """A kernel of items that also have the block `item`, which tells them apart."""

    kernels: list[Kernel]
    weights: np.ndarray
    """The variance of the scores under each kernel, and last that of an item's own deviation."""

    @classmethod
    def of(cls, sample: Blocks) -> "Prior":
        has = sample.named.keys()
        kernels: list[Kernel] = [
            SumKernel({name: 1})
            for name in ("broad", SMALL + "broad", "opening", "words")
            if name in has
        ]
        kernels += [LinearKernel.of(name, sample) for name in ("even", "words") if name in has]
        if "even" in has:
            kernels.append(even_kernel(sample))
        shares = [FEATURES_VARIANCE / len(kernels) for _ in kernels]
        own = OWN_VARIANCE if kernels else LONE_VARIANCE
        return cls([*kernels, _same], np.array([*shares, own]))

    def __call__(self, rows: Blocks, others: Blocks) -> np.ndarray:
        total = np.zeros((len(rows), len(others)), np.float32)
        for weight, kernel in zip(self.weights.tolist(), self.kernels, strict=True):
            total += np.float32(weight) * kernel(rows, others)
        return total

    def tuned(self, rows: Blocks, pairs: np.ndarray, outcomes: np.ndarray) -> "Prior":
        """Weights under which the answers are likelier, by Laplace's approximation and Rprop."""
        grams = np.array([of_gaps(kernel(rows, rows), pairs, pairs) for kernel in self.kernels])
        logs, previous = np.zeros((2, len(grams)))
        step, gaps = np.full(len(grams), 0.5), np.zeros(len(pairs), np.float32)
        for _ in range(STEPS):
            weights = self.weights * np.exp(logs)
            gram = np.tensordot(weights.astype(np.float32), grams, 1)
            # One step of Newton's method for each step of the weights keeps up with the mode.
            chance = expit(gaps).clip(0.01, 0.99)
            noise = 1 / (chance * (1 - chance))
            root = inverse_root(gram + np.diag(noise), 0)
            precision = root.T @ root
            dual = precision @ (gaps + (outcomes - chance) * noise).astype(np.float32)
            gaps = gram @ dual
            slope = weights * np.tensordot(grams, np.outer(dual, dual) - precision, 2) / 2
            slope -= logs / LOG_VARIANCE
            step *= np.where(slope * previous < 0, 0.5, 1.1)
            logs, previous = logs + np.sign(slope) * step, slope
        return Prior(self.kernels, self.weights * np.exp(logs))


def _same(rows: Blocks, others: Blocks) -> np.ndarray:
    return rows.named["item"] == others.named["item"].T


def of_gaps(covariance: np.ndarray, pairs: np.ndarray, others: np.ndarray) -> np.ndarray:
    """From the covariance of items' scores, that of the gaps within pairs."""
    half = np.subtract(covariance[pairs[:, 0]], covariance[pairs[:, 1]], dtype=np.float32)
    return half[:, others[:, 0]] - half[:, others[:, 1]]
