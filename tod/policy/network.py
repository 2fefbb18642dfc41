"""A small ReLU network and Adam, in NumPy.

These networks take thousands of steps on batches of 16 to 128, where a framework's cost per call would be
most of the time. The tests hold the gradients to torch's.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

Array = np.ndarray


class Network:
    """Each block of the input, given as (width, projected width), has its own first layer.

    `sizes` are the layers after the projections are joined; the last is linear. All parameters are views of
    one vector, `weights`, so that a step or a copy is one operation.
    """

    def __init__(
        self, blocks: Sequence[tuple[int, int]], sizes: Sequence[int], rng: np.random.Generator
    ) -> None:
        self.blocks, self.sizes = list(blocks), list(sizes)
        self._shapes = [*blocks, *pairwise([sum(out for _, out in blocks), *sizes])]
        self._inputs, self._projected = (_slices(widths) for widths in zip(*blocks, strict=True))
        self.weights = np.zeros(sum((rows + 1) * out for rows, out in self._shapes), np.float32)
        self.gradient = np.zeros_like(self.weights)
        self._layers, self._gradients = self.layers(self.weights), self.layers(self.gradient)
        for matrix, _ in self._layers:
            matrix[:] = rng.uniform(-1, 1, matrix.shape) / np.sqrt(len(matrix))

    def layers(self, vector: Array) -> list[tuple[Array, Array]]:
        """Each layer's (matrix, bias) as views of a vector that is laid out like `weights`."""
        spans = _slices([(rows + 1) * out for rows, out in self._shapes])
        stacked = [vector[span].reshape(-1, out) for span, (_, out) in zip(spans, self._shapes, strict=True)]
        return [(layer[:-1], layer[-1]) for layer in stacked]

    def __call__(self, inputs: Array) -> Array:
        return self.forward(inputs)[-1]

    def forward(self, inputs: Array) -> list[Array]:
        """Every layer's activations, from the inputs [B, width] to the outputs [B, sizes[-1]]."""
        parts = [inputs[:, span] @ w + b for span, (w, b) in zip(self._inputs, self._layers, strict=False)]
        activations = [inputs, parts[0] if len(parts) == 1 else np.hstack(parts)]
        for matrix, bias in self._layers[len(parts) :]:
            activations.append(np.maximum(activations[-1], 0, out=activations[-1]) @ matrix + bias)
        return activations

    def backward(self, activations: list[Array], slope: Array) -> None:
        """Fill `gradient`, given the loss's derivative by the outputs."""
        for back in range(1, len(self.sizes) + 1):
            below = activations[-back - 1]
            self._store(-back, below, slope)
            slope = (slope @ self._layers[-back][0].T) * (below > 0)
        for block, (span, projected) in enumerate(zip(self._inputs, self._projected, strict=True)):
            self._store(block, activations[0][:, span], slope[:, projected])

    def _store(self, layer: int, inputs: Array, slope: Array) -> None:
        matrix, bias = self._gradients[layer]
        np.matmul(inputs.T, slope, out=matrix)
        slope.sum(0, out=bias)


class Adam:
    """`rate` is one learning rate, or one for each weight."""

    def __init__(self, network: Network, rate: float | Array) -> None:
        self.network, self.rate, self.steps = network, rate, 0
        self._mean, self._square, self._work = (np.zeros_like(network.weights) for _ in range(3))

    def step(self) -> None:
        self.steps += 1
        gradient, mean, square, work = self.network.gradient, self._mean, self._square, self._work
        gradient += 1e-15  # an idle weight's moments would decay into denormal numbers, which are slow
        mean *= 0.9
        mean += gradient
        square *= 0.999
        square += np.square(gradient, out=work)
        # The moments are plain decayed sums; their constant factors and bias corrections are applied here.
        spread = (0.001 / (1 - 0.999**self.steps)) ** 0.5
        np.sqrt(square, out=work)
        work += 1e-8 / spread
        np.divide(mean, work, out=work)
        work *= self.rate * (0.1 / (1 - 0.9**self.steps) / spread)
        self.network.weights -= work


def softmax(logits: Array, legal: Array) -> Array:
    """Probabilities [B, N] over each row's legal entries."""
    masked = np.where(legal, logits, -1e9)
    # The floor keeps tiny probabilities, and the gradients made from them, out of the denormal range.
    weights = np.exp(np.maximum(masked - masked.max(1, keepdims=True), -30)) * legal
    return weights / weights.sum(1, keepdims=True)


def to_array(bits: Sequence[int], width: int, dtype: type = np.float32) -> Array:
    """Integers as rows of bits, [len(bits), width], lowest bit first."""
    size = (width + 7) // 8
    packed = np.frombuffer(b"".join([row.to_bytes(size, "little") for row in bits]), np.uint8)
    return np.unpackbits(packed.reshape(-1, size), axis=1, count=width, bitorder="little").astype(dtype)


def _slices(widths: Sequence[int]) -> list[slice]:
    return [slice(start, stop) for start, stop in pairwise([0, *np.cumsum(widths).tolist()])]
