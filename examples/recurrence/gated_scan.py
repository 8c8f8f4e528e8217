"""A recurrence over sequences of different lengths, with a law: a sequence may be cut if its state is carried over."""

import torch

from ascend_conformance import Input, operator


def carried_over(run, x, gate, state, cu_seqlens):
    """Runs the tokens before the middle, and then the rest from the states that those left."""
    if len(x) < 2:
        raise NotImplementedError
    cut = len(x) // 2
    early, state = run(x[:cut], gate[:cut], state, cu_seqlens.clamp(max=cut))
    late, state = run(x[cut:], gate[cut:], state, (cu_seqlens - cut).clamp(min=0))
    return torch.cat([early, late]), state


@operator(
    inputs={
        "x": "T D",
        "gate": Input("T D", low=0, high=1),
        "state": Input("B D", "float32"),
        "cu_seqlens": Input("B+1", "int32", cumulative="T"),
    },
    sizes="T=1..300 D=1..64 B=1..9",
    results=["out", "final_state"],
    laws=[carried_over],
)
def gated_scan(x, gate, state, cu_seqlens):
    """For each token of a sequence, state = gate * state + x. Gives every state, and each sequence's last."""
    outs, finals = [], []
    for running, start, end in zip(state, cu_seqlens.tolist(), cu_seqlens[1:].tolist()):
        for token in range(start, end):
            running = gate[token].float() * running + x[token].float()
            outs.append(running)
        finals.append(running)
    return torch.stack(outs).to(x.dtype), torch.stack(finals)
