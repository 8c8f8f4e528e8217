"""There is no device here, so a stand-in with a made-up clock shows what `bench` does with a time."""

import pytest

from ascend_conformance._cli.benchmarking import describe
from ascend_conformance._engine.timing import Measurement
from ascend_conformance._generation.space import Space
from ascend_conformance._model.domain import Domain
from ascend_conformance._operators import OPERATORS
from ascend_conformance._running.case_runner import CaseRunner
from ascend_conformance._running.loader import Loader
from ascend_conformance._running.targets import Target

SIZES = {"B": 2, "Hq": 4, "Hkv": 2, "D": 8, "dtype": "float16"}
LATENT = {"H": 4, "C": 8, "R": 2, "Skv": 5}


class StandIn(Target):
    def place(self, placed):
        pass

    def time(self, call):
        call()
        return 1e-9


@pytest.mark.parametrize(
    ("name", "axes", "operations", "moved"),
    [
        ("attention", {"Sq": 3, "causal": "True"}, 8 * 6 * 32, 384 * 3 + 96),
        ("attention_backward", {"Sq": 3}, 8 * 9 * 80, 384 * 6 + 96),
        ("varlen_attention", {"Tq": 6}, 8 * 9 * 32, 384 * 3 + 96),
        ("paged_attention", {"Skv": 5, "k_scale": "given"}, 8 * 5 * 32, 128 * 2 + 320 + 32),
        ("paged_attention", {"Skv": 5, "strides.v_cache": "part_of_k_cache"}, 8 * 5 * 32, 128 * 2 + 320 + 32),
        ("varlen_attention_backward", {"Tq": 6}, 8 * 9 * 80, 384 * 6 + 96),
        ("mla_attention", LATENT | {"cu_seqlens_q": "given", "Tq": 4}, 8 * 9 * 36, 256 * 2 + 64 + 64 + 200),
        ("sparse_attention", LATENT | {"K": 3}, 8 * 3 * 36, 128 * 2 + 32 + 32 + 120 + 24),
        ("lightning_indexer", LATENT | {"top_k": 3}, 8 * 5 * 16, 128 + 16 + 160 + 24),
        ("merge_attention", {"P": 3, "T": 2, "H": 4}, 384, 4 * (128 + 32)),
    ],
)
def test_a_time_becomes_throughput(name, axes, operations, moved):
    operator = OPERATORS[name]
    implementation = Loader(f"ascend_references:{name}").implementation(operator)
    trial = CaseRunner(operator, implementation, StandIn(), lambda activity: None)
    timing = trial.time(Space(operator, Domain(operator.axes)).closest_valid_case(SIZES | axes)).timing
    assert describe(Measurement("", "", timing)).endswith(f"{operations / 1e3:.3g} TOPS, {moved / 1e3:.3g} TB/s")


@pytest.mark.parametrize(("operator", "reason"), [("attention", "simulated time"), ("gather", "no cost model")])
def test_it_refuses(invoke, operator, reason):
    done = invoke("bench", operator, "--target", "sim")
    assert done.exit_code == 2, done.stderr
    assert done.stdout == ""
    assert reason in done.stderr
