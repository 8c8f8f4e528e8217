"""Times the simulator, with every check on, against a fair TRITON_INTERPRET=1 and the first release.

All run on one thread, in processes of their own, after a first launch that lowers the kernel.
"""

import contextlib
import json
import os
import statistics
import subprocess
import sys
import time
import warnings

from release import release_python

TARGET_MEAN, TARGET_EACH, TARGET_GROWTH = 30, 8, 15
TARGET_OVER_THE_RELEASE = 2


def _make_the_interpreter_fair():
    """triton-ascend's falls into a Python loop for tl.max, and under numpy 2.4 fails on run-time loop bounds."""
    import numpy as np
    from triton.runtime import interpreter

    reduce, patch = interpreter.ReduceOps.apply_impl, interpreter._patch_lang_tensor

    def apply(self, values):
        if self.combine_fn.fn.__name__.startswith("_elementwise_max"):
            return self.min_max(values[0], val_reduce_op=np.max, idx_reduce_op=None)
        return reduce(self, values)

    def patch_tensor(tensor, *rest):
        patch(tensor, *rest)
        tensor.__index__ = lambda self: self.handle.data.item()

    interpreter.ReduceOps.apply_impl, interpreter._patch_lang_tensor = apply, patch_tensor
    interpreter.ReduceOps.generic_reduce = None  # so that a slow path cannot go unnoticed


def _measure(mode, scale):
    import torch

    if mode == "interpreter":
        _make_the_interpreter_fair()
        context = contextlib.nullcontext()
    else:
        import ascend_sim

        warnings.simplefilter("ignore", ascend_sim.KernelWarning)
        context = ascend_sim.simulate()
    seconds = {}
    with context:
        from serving_workloads import SERVING_WORKLOADS
        from workloads import WORKLOADS

        # Kernels of real test sizes would take minutes in the interpreter, or at ten times the size.
        takes_real_sizes = mode == "sim" and scale == 1
        for workload in WORKLOADS + (SERVING_WORKLOADS if takes_real_sizes else []):
            torch.manual_seed(0)
            launch, out, expected = workload(scale)
            launch()
            torch.testing.assert_close(out.float(), expected, rtol=2e-3, atol=2e-3)
            times = []
            for _ in range(3 if mode == "interpreter" else 15):
                out.fill_(0)  # a store that changes nothing would be a little cheaper
                start = time.perf_counter()
                launch()
                times.append(time.perf_counter() - start)
            seconds[workload.__name__] = min(times)
    print(json.dumps(seconds))


def _in_a_process(mode, scale, python=sys.executable):
    environment = os.environ | {"TRITON_INTERPRET": str(int(mode == "interpreter"))}
    environment |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    output = subprocess.check_output([python, __file__, mode, str(scale)], env=environment, text=True)
    return json.loads(output.splitlines()[-1])


def _compare_with_the_interpreter(ours):
    """Prints a table, and says whether the targets are met."""
    stock, larger = _in_a_process("interpreter", 1), _in_a_process("sim", 10)
    print(f"{'':22} {'interpreter':>12} {'simulator':>10} {'speed-up':>9} {'time at 10x size':>17}")
    for name in stock:
        times = f"{stock[name] * 1e3:9.0f} ms {ours[name] * 1e3:7.2f} ms"
        print(f"{name:22} {times} {stock[name] / ours[name]:8.0f}x {larger[name] / ours[name]:16.1f}x")
    ratios = [stock[name] / ours[name] for name in stock]
    mean = statistics.geometric_mean(ratios)
    print(f"geometric mean {mean:.0f}x (targets: {TARGET_MEAN}x, and {TARGET_EACH}x on each)")
    is_linear = all(larger[name] <= TARGET_GROWTH * ours[name] for name in stock)
    return mean >= TARGET_MEAN and min(ratios) >= TARGET_EACH and is_linear


def _compare_with_the_release(ours):
    """Prints a table, and says whether the target is met."""
    released = _in_a_process("sim", 1, release_python())
    print(f"{'':22} {'release':>12} {'simulator':>10} {'speed-up':>9}")
    for name, seconds in ours.items():
        print(f"{name:22} {released[name] * 1e3:9.2f} ms {seconds * 1e3:7.2f} ms {released[name] / seconds:8.2f}x")
    mean = statistics.geometric_mean(released[name] / ours[name] for name in ours)
    print(f"geometric mean {mean:.2f}x (target: {TARGET_OVER_THE_RELEASE}x)")
    return mean >= TARGET_OVER_THE_RELEASE


def main():
    ours = _in_a_process("sim", 1)
    targets_met = [_compare_with_the_release(ours), _compare_with_the_interpreter(ours)]
    return int(not all(targets_met))


if __name__ == "__main__":
    sys.exit(_measure(sys.argv[1], int(sys.argv[2])) if sys.argv[1:] else main())
