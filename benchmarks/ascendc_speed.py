"""Times an Ascend C attention kernel on the simulator, with every check on, against torch's attention in fp32.

    python benchmarks/ascendc_speed.py flash_attn_npu:flash_attn_func

Run it in a project whose pyproject.toml has the tables that build the module. The function takes q, k and v of the
shape (batch, sequence, heads, head size). Both sides run on one thread, and are timed by the processor time they use.
"""

import argparse
import pkgutil
import sys
import time

import torch

import ascend_sim

TARGET_RATIO = 40
TARGET_GROWTH = 12
HEAD_SIZE = 128
# Heads and sequence length. Each of the last two is ten times the work of the first.
SHAPES = [(8, 1024), (80, 1024), (8, 3238)]


def _timed(function, inputs, repeats):
    """Returns the function's result, and the least time that a call took."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        result = function(*inputs)
        times.append(time.process_time() - start)
    return result, min(times)


def _measure(attention, heads, length, repeats):
    """Returns the seconds of the kernel and of torch, after checking that their results agree."""
    inputs = [torch.randn(1, length, heads, HEAD_SIZE).half() for _ in "qkv"]
    in_fp32 = [tensor.float().transpose(1, 2).contiguous() for tensor in inputs]
    expected, torch_seconds = _timed(torch.nn.functional.scaled_dot_product_attention, in_fp32, 3 * repeats)
    result, seconds = _timed(attention, [tensor.to("npu") for tensor in inputs], repeats)
    out = result[0] if isinstance(result, tuple) else result
    torch.testing.assert_close(out.cpu().float(), expected.transpose(1, 2), rtol=2e-3, atol=2e-3)
    return seconds, torch_seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("function", metavar="MODULE:NAME")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    torch.manual_seed(0)

    with ascend_sim.simulate():
        attention = pkgutil.resolve_name(arguments.function)
        _measure(attention, 1, 128, 1)  # This builds the kernel.
        measured = [_measure(attention, heads, length, arguments.repeats) for heads, length in SHAPES]

    first_seconds, first_torch_seconds = measured[0]
    print(f"{'heads':>5} {'length':>6} {'simulator':>10} {'torch':>9} {'ratio':>6} {'growth':>7}")
    for (heads, length), (seconds, torch_seconds) in zip(SHAPES, measured):
        ratios = f"{seconds / torch_seconds:5.1f}x {seconds / first_seconds:6.1f}x"
        print(f"{heads:5} {length:6} {seconds:8.2f} s {torch_seconds:7.3f} s {ratios}")
    print(f"targets: a ratio of at most {TARGET_RATIO} for the first, and a growth of at most {TARGET_GROWTH}")
    is_linear = all(seconds <= TARGET_GROWTH * first_seconds for seconds, _ in measured)
    return int(first_seconds > TARGET_RATIO * first_torch_seconds or not is_linear)


if __name__ == "__main__":
    sys.exit(main())
