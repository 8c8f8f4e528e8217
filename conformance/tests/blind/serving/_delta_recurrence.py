"""One token of the gated delta rule in Triton, which the operator and its step form share."""

import triton
import triton.language as tl


def state_tile(Dk, elements):
    """Gives the sides of a tile of the state, which holds whole keys."""
    keys = max(32, triton.next_power_of_2(Dk))
    return keys, min(32, elements // keys)


def token_arguments(q, k, v, g, beta, out, scale, normalize):
    """Gives the arguments of `advance` that come from the host, in its order."""
    _, Hk, Dk = q.shape
    _, Hv, Dv = v.shape
    tensors = [x.contiguous() for x in (q, k, v, g, beta.float())]
    scale = Dk**-0.5 if scale is None else float(scale)
    gates = Dk if g.dim() == 3 else 1
    return *tensors, out, Hk, Hv, Dk, Dv, gates, scale, int(normalize)


@triton.jit
def advance(state, token, head, i, j, Q, K, V, G, Beta, Out, Hk, Hv, Dk, Dv, gates, scale, normalize,
            FAULT: tl.constexpr):  # fmt: skip
    """Takes the state past one token, and stores that token's output. The tile is [value j, key i]."""
    key_row = (token * Hk + head // (Hv // Hk)) * Dk
    row = token * Hv + head
    q = tl.load(Q + key_row + i, mask=i < Dk, other=0.0).to(tl.float32)
    k = tl.load(K + key_row + i, mask=i < Dk, other=0.0).to(tl.float32)
    v = tl.load(V + row * Dv + j, mask=j < Dv, other=0.0).to(tl.float32)
    if normalize != 0:
        q = q / tl.sqrt(tl.sum(q * q) + 1e-6)
        k = k / tl.sqrt(tl.sum(k * k) + 1e-6)
    if gates == 1:
        g = tl.zeros_like(q) + tl.load(G + row)
    elif FAULT == "gate_read_past_its_row":
        g = tl.load(G + row * Dk + i)
    else:
        g = tl.load(G + row * Dk + i, mask=i < Dk, other=0.0)
    state *= tl.exp(g)[None, :]
    correction = (v - tl.sum(state * k[None, :], 1)) * tl.load(Beta + row)
    state += correction[:, None] * k[None, :]
    out = tl.sum(state * (q * scale)[None, :], 1)
    tl.store(Out + row * Dv + j, out.to(Out.dtype.element_ty), mask=j < Dv)
    return state
