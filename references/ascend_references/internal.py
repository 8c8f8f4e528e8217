"""What `ascend_conformance` needs of this package.

The two are released together, so these names may change at any time.

Error bounds need attention's scores and weights. So attention is a `Problem` that is solved block by block. A block is
small enough to hold them in fp64, however long the sequences are:

    problem = dense_problem(q, k, v, causal=True)
    for rows, keys, block in problem.blocks():
        scores = block.scores(block.products())

- `make_problem` and `dense_problem` give the problem of a padded batch. `ScoreOptions` is the type of their keywords.
- `varlen_requests`, `paged_requests`, `mla_requests` and `sparse_requests` give one problem for each request.
  `heads_first` and `tokens_first` convert a request's tensors to a problem's and back.
- `requests_in_pages` finds each request of a paged batch, and `selected_positions` the keys that its entries name.
- `solve`, `solve_backward` and `block_gradients` compute results and gradients.
- `against_keys`, `over_keys` and `over_queries` are attention's matrix products, for grouped heads.
- `band` gives the keys that each query sees.
- A problem's tensors are BNSD. `to_bnsd`, `qkv_to_bnsd` and `from_bnsd` convert from and to the other layouts.

For the delta rule, `delta_rule_tokens` gives the inputs as the recurrence uses them, and `loaded_slots` the sequences
that a step runs.
"""

from ascend_references._torch.attention import block_gradients, dense_problem, solve, solve_backward
from ascend_references._torch.delta_rule import delta_rule_tokens, loaded_slots
from ascend_references._torch.latent import mla_requests, selected_positions, sparse_requests
from ascend_references._torch.layouts import from_bnsd, qkv_to_bnsd, to_bnsd
from ascend_references._torch.orders import document_labels, document_order
from ascend_references._torch.pages import PagedRequest, requests_in_pages
from ascend_references._torch.problem import (
    Problem,
    ScoreOptions,
    against_keys,
    band,
    make_problem,
    over_keys,
    over_queries,
)
from ascend_references._torch.ragged import heads_first, paged_requests, tokens_first, varlen_requests

__all__ = [
    "PagedRequest",
    "Problem",
    "ScoreOptions",
    "against_keys",
    "band",
    "block_gradients",
    "delta_rule_tokens",
    "dense_problem",
    "document_labels",
    "document_order",
    "from_bnsd",
    "heads_first",
    "loaded_slots",
    "make_problem",
    "mla_requests",
    "over_keys",
    "over_queries",
    "paged_requests",
    "qkv_to_bnsd",
    "requests_in_pages",
    "selected_positions",
    "solve",
    "solve_backward",
    "sparse_requests",
    "to_bnsd",
    "tokens_first",
    "varlen_requests",
]
