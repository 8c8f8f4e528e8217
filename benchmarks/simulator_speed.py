"""Times the simulator, with every check on, against a fair TRITON_INTERPRET=1 on the same kernels.

Both run on one thread, in processes of their own, after a first launch that lowers the kernel.
"""

import contextlib
import json
import os
import statistics
import subprocess
import sys
import time
import warnings

TARGET_MEAN, TARGET_EACH, TARGET_GROWTH = 30, 8, 15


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
        from workloads import WORKLOADS

        for workload in WORKLOADS:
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


def _in_a_process(mode, scale):
    environment = os.environ | {"TRITON_INTERPRET": str(int(mode == "interpreter"))}
    environment |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    output = subprocess.check_output([sys.executable, __file__, mode, str(scale)], env=environment, text=True)
    return json.loads(output.splitlines()[-1])


def main():
    stock, ours, larger = _in_a_process("interpreter", 1), _in_a_process("sim", 1), _in_a_process("sim", 10)
    print(f"{'':16} {'interpreter':>12} {'simulator':>10} {'speed-up':>9} {'time at 10x size':>17}")
    for name, seconds in ours.items():
        growth = larger[name] / seconds
        times = f"{stock[name] * 1e3:9.0f} ms {seconds * 1e3:7.2f} ms"
        print(f"{name:16} {times} {stock[name] / seconds:8.0f}x {growth:16.1f}x")
    ratios = [stock[name] / ours[name] for name in ours]
    mean = statistics.geometric_mean(ratios)
    print(f"geometric mean {mean:.0f}x (targets: {TARGET_MEAN}x, and {TARGET_EACH}x on each)")
    is_linear = all(larger[name] <= TARGET_GROWTH * ours[name] for name in ours)
    return int(mean < TARGET_MEAN or min(ratios) < TARGET_EACH or not is_linear)


if __name__ == "__main__":
    sys.exit(_measure(sys.argv[1], int(sys.argv[2])) if sys.argv[1:] else main())
