"""A user's tests, written for the first release. They run under `pytest --npu-sim`."""

import torch
import torch_npu
from kernels import gather

import ascend_reports


def test_a_kernel_runs_on_the_npu():
    table, indices = torch.eye(2).npu(), torch.tensor([1, -1], dtype=torch.int32).npu()
    assert gather(table, indices, 7).cpu().tolist() == [[0, 1], [7, 7]]


def test_torch_npu_answers():
    q = torch.ones(1, 1, 2, 16, dtype=torch.float16).npu()
    assert torch_npu.npu_fusion_attention(q, q, q, 1, "BNSD")[0].eq(1).all()


def test_the_fixture(check_conformance):
    check = check_conformance("gather", gather, only="strides=contiguous", cases=5, strict=False, known="known.toml")
    assert (check.verdict, check.cases >= 5) == ("pass", True)


def test_results_are_read_and_written(tmp_path):
    results = ascend_reports.read_results("report/results.json")
    ascend_reports.write_reports(results, tmp_path)
    assert {"index.html", "junit.xml", "results.json", "summary.md"} <= {path.name for path in tmp_path.iterdir()}
