"""The steps of manifold-constrained hyper-connections that follow `mhc_pre`."""

from torch import Tensor

from ascend_references._torch.checks import require_shapes


def mhc_post(x: Tensor, h_res: Tensor, h_out: Tensor, h_post: Tensor) -> Tensor:
    """Mixes a token's streams, and adds a block's output to each. `h_res[t, i, j]` leads from i to j."""
    if x.ndim != 3:
        raise ValueError(f"x must be [T, n, D], not {list(x.shape)}")
    tokens, n, width = x.shape
    require_shapes(x, h_res=(h_res, (tokens, n, n)), h_out=(h_out, (tokens, width)), h_post=(h_post, (tokens, n)))
    mixed = h_res.double().mT @ x.double()
    return (mixed + h_post.double()[:, :, None] * h_out.double()[:, None]).to(x.dtype)


def sinkhorn(logits: Tensor, *, iterations: int | None = None, eps: float | None = None) -> Tensor:
    """Normalises the rows and the columns of each matrix in turn. The defaults are 20 iterations and an eps of 1e-6."""
    if logits.ndim != 3 or logits.shape[1] != logits.shape[2]:
        raise ValueError(f"logits must be [T, n, n], not {list(logits.shape)}")
    iterations = 20 if iterations is None else iterations
    eps = 1e-6 if eps is None else eps
    if not 1 <= iterations <= 100:
        raise ValueError(f"iterations must lie in 1..100, not {iterations}")
    if not eps > 0:
        raise ValueError(f"eps must be positive, not {eps}")
    matrix = logits.double().softmax(-1) + eps
    for iteration in range(iterations):
        if iteration:
            matrix = matrix / (matrix.sum(-1, keepdim=True) + eps)
        matrix = matrix / (matrix.sum(-2, keepdim=True) + eps)
    return matrix.to(logits.dtype)
