"""The gated delta rule as a linear map of the transposed state, with one whole matrix for each token and head."""

import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def _run(inputs: list[Array], start: int, stop: int, first: Array, scale: float | None, normalize: bool) -> list[Array]:
    """Gives one sequence's outputs, and its states [Hv, Dv, Dk] before the first token and after each."""
    q, k, v, g, beta = (array[start:stop].astype(np.float64) for array in inputs)
    key_width = q.shape[2]
    group = v.shape[1] // q.shape[1]
    out = np.zeros(v.shape)
    history = np.zeros((len(v) + 1, *first.shape))
    history[0] = first
    for token, head in np.ndindex(v.shape[:2]):
        query = q[token, head // group]
        key = k[token, head // group]
        if normalize:
            query = query / np.hypot(np.linalg.norm(query), 1e-3)
            key = key / np.hypot(np.linalg.norm(key), 1e-3)
        decay = np.eye(key_width) * np.exp(g[token, head])
        erase = np.eye(key_width) - beta[token, head] * np.outer(key, key)
        write = beta[token, head] * np.outer(v[token, head], key)
        history[token + 1, head] = history[token, head] @ (decay @ erase) + write
        out[token, head] = history[token + 1, head] @ query
    return [out / np.sqrt(key_width) if scale is None else out * scale, history]


def gated_delta_rule(
    q: Array,
    k: Array,
    v: Array,
    g: Array,
    beta: Array,
    cu_seqlens: Array,
    *,
    scale: float | None = None,
    initial_state: Array | None = None,
    normalize: bool = False,
) -> tuple[Array, Array]:
    """Gives the output of each token and the final state of each sequence."""
    out = np.zeros(v.shape, v.dtype)
    final_state = np.zeros((len(cu_seqlens) - 1, v.shape[1], q.shape[2], v.shape[2]))
    if initial_state is not None:
        final_state += initial_state
    for state, start, stop in zip(final_state.swapaxes(2, 3), cu_seqlens, cu_seqlens[1:]):
        out[start:stop], history = _run([q, k, v, g, beta], start, stop, state, scale, normalize)
        state[...] = history[-1]
    return out, final_state.astype(np.float64 if v.dtype == np.float64 else np.float32)


def gated_delta_rule_step(
    q: Array,
    k: Array,
    v: Array,
    g: Array,
    beta: Array,
    cu_seqlens: Array,
    states: Array,
    slots: Array,
    *,
    scale: float | None = None,
    accepted: Array | None = None,
    normalize: bool = False,
) -> Array:
    """Gives the output of each token, and writes the state after it to its slot."""
    out = np.zeros(v.shape, v.dtype)
    for sequence, (start, stop) in enumerate(itertools.pairwise(cu_seqlens)):
        if start < stop and slots[start] != -1:
            last_accepted = start if accepted is None else start + accepted[sequence] - 1
            first = states[slots[last_accepted]]
            out[start:stop], history = _run([q, k, v, g, beta], start, stop, first, scale, normalize)
            states[slots[start:stop]] = history[1:]
    return out
