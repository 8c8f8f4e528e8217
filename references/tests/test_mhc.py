import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

import ascend_references
import ascend_references.numpy

RESULTS = "h_in", "h_post", "h_res", "inv_rms", "h_mix", "h_pre"
GRADIENTS = "grad_x", "grad_phi", "grad_alpha", "grad_bias", "grad_gamma"
BACKWARD = "x", "phi", "alpha", "grad_h_in", "grad_h_post", "grad_h_res", "inv_rms", "h_mix", "h_pre", "h_post"
counts = st.integers(1, 3)


def both(name, known, positional, options):
    """Each version's results, as arrays."""
    arguments, chosen = [known[key] for key in positional], {key: known[key] for key in options if key in known}
    tensors = {key: torch.from_numpy(value) if np.ndim(value) else value for key, value in chosen.items()}
    yield [x.numpy() for x in getattr(ascend_references, name)(*map(torch.from_numpy, arguments), **tensors)]
    yield getattr(ascend_references.numpy, name)(*arguments, **chosen)


def check(known, tolerances):
    passes = [
        ("mhc_pre", ("x", "phi", "alpha", "bias"), ("gamma", "norm_eps", "hc_eps"), RESULTS),
        ("mhc_pre_backward", BACKWARD, ("gamma", "hc_eps", "grad_x_post"), GRADIENTS),
    ]
    for name, positional, options, names in passes:
        for results in both(name, known, positional, options):
            for key, result in ((key, result) for key, result in zip(names, results, strict=True) if key in known):
                assert result.shape == known[key].shape
                assert abs(result - known[key]).max() <= tolerances(key) * max(abs(known[key]).max(), 1), key


@given(st.lists(counts, min_size=1, max_size=2), counts, counts, st.booleans())
def test_both_versions_agree_with_autograd(tokens, n, width, has_gamma):
    torch.manual_seed(0)
    gates, eps = n * n + 2 * n, {"norm_eps": 0.25, "hc_eps": 0.125}
    shapes = {"x": (*tokens, n, width), "phi": (gates, n * width), "alpha": (3,), "bias": (gates,)}
    shapes |= {"gamma": (n, width)} if has_gamma else {}
    inputs = {name: torch.randn(shape, dtype=torch.float64, requires_grad=True) for name, shape in shapes.items()}
    results = dict(zip(RESULTS, ascend_references.mhc_pre(**inputs, **eps)))
    outputs = {name: results[name] for name in RESULTS[:3]} | {"x_post": inputs["x"]}
    upstream = {f"grad_{name}": torch.randn_like(value) for name, value in outputs.items()}
    gradients = dict(zip(GRADIENTS, torch.autograd.grad([*outputs.values()], [*inputs.values()], [*upstream.values()])))
    check(
        {name: x.detach().numpy() for name, x in (inputs | results | upstream | gradients).items()} | eps,
        lambda _: 1e-12,
    )


def test_both_versions_agree_with_the_vendors_vectors(shared):
    files = sorted((shared / "golden").glob("mhc_pre_*nd_*.npz"))
    assert len(files) == 9
    for file in files:
        known = {key: x.astype(np.float64) if x.ndim else float(x) for key, x in np.load(file).items()}
        check(known, lambda key: 2**-8 if key in ("h_in", "grad_x") else 3e-6)
