"""Diverts Triton's launches to a simulation.

Triton still binds arguments and chooses specialisations itself. Only its compile step is replaced, by one whose
"binary" runs in the executor.
"""

import collections
import math
import os
import sys
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import triton
import triton.backends
import triton.testing
from triton.compiler import make_backend
from triton.runtime import Heuristics, JITFunction, driver

from ascend_sim._session.findings import SetupError
from ascend_sim._session.patches import Patches
from ascend_sim._triton.ascend_checks.grid import MAX_PROGRAMS
from ascend_sim._triton.executor.kernel import Executable
from ascend_sim._triton.frontend import aliases, autotune_hooks, descriptor_arguments, keys, later_versions, lowering
from ascend_sim._triton.frontend.binary import SimulatedBinary
from ascend_sim._triton.frontend.driver import Driver, run_once
from ascend_sim._triton.frontend.fingerprint import fingerprint_of
from ascend_sim._triton.frontend.host_descriptor import TensorDescriptor
from ascend_sim._triton.frontend.later_language import plain
from ascend_sim._triton.frontend.refusal import refused_by_this_version
from ascend_sim._triton.frontend.removed_names import removed_names
from ascend_sim._triton.frontend.source import definition
from ascend_sim._triton.launcher import Launcher
from ascend_sim._triton.lowered import Lowered

# Launch options of every version of triton-ascend. They steer its compiler and change no result.
_ASCEND_OPTIONS = frozenset(
    """add_auto_scheduling auto_blockify_size auto_tile_and_bind_subblock auto_vectorize_v2_max_fused_ops_num
    bisheng_options compile_mode disable_auto_inject_block_sync disable_fma disable_size_align_for_cast
    disable_tightly_coupled_buffer_reuse enable_auto_bind_sub_block enable_auto_vectorize_v2
    enable_bishengir_simt_optimization enable_cce_vf_auto_sync enable_cce_vf_remove_membar enable_drop_unit_dims
    enable_flatten enable_hivm_auto_cv_balance enable_linearize enable_mask_fallback_conversion enable_mixed_cv
    enable_nd2nz_on_vector enable_select_analysis enable_simt_reorder_instruction enable_sync_block_lock
    enable_ubuf_saving enable_vf_fusion force_simt_only force_simt_template hfusion_enable_multiple_consumer_fusion
    inject_barrier_all inject_block_all limit_auto_multi_buffer_of_local_buffer
    limit_auto_multi_buffer_only_for_local_buffer mix_mode multibuffer optimize_dynamic_offset prevec_max_fused_ops_num
    set_workspace_multibuffer shared_mem_dynamic_size simt_stack_limit stream sync_solver tile_mix_cube_loop
    tile_mix_vector_loop unit_flag use_bytecode vf_merge_level
    buf_slot_num_of_crosscore buf_slot_num_of_gm buf_slot_num_of_veccore enable_cube_block_merge
    enable_dynamic_cv_pipeline enable_preload inter_cache_num intra_cache_num limit_auto_multi_buffer_buffer
    load_cache_num plan_memory_strategy vf_fusion_mode""".split()  # noqa: SIM905
)
_CACHES = "_ascend_sim_caches"
_NO_GRID_LIMIT = "TRITON_ALL_BLOCKS_PARALLEL"
_executables: "weakref.WeakValueDictionary[str, Executable]" = weakref.WeakValueDictionary()
_recent_executables: collections.deque[Executable] = collections.deque(maxlen=64)


class Hooks:
    """Installs the diversions for one simulation."""

    def __init__(self, launcher: Launcher) -> None:
        self._launcher = launcher
        self._session = launcher.session
        self._installation = launcher.installation
        self._target = lowering.target_for(self._session.chip, self._installation)
        self._unknown_options = _ASCEND_OPTIONS - vars(make_backend(self._target).parse_options({})).keys()

    def install(self, patches: Patches) -> None:
        """Patches Triton's driver, launches, compile step, benchmarks and autotuners."""
        # Reading `driver.active` itself would look for a real device.
        previous_driver = vars(driver).get("_active", vars(driver).get("active"))
        patches.callback(driver.set_active, previous_driver)
        if ascend := triton.backends.backends.get("ascend"):
            # The real method looks for CANN's compiler. vLLM turns Triton off if no driver is active.
            patches.attribute(ascend.driver, "is_active", staticmethod(lambda: True))
        fake = Driver(self._session.chip, self._target)
        driver.set_active(fake)
        if ascend_driver := sys.modules.get("triton.backends.ascend.driver"):
            # The real class builds a module against CANN.
            patches.attribute(ascend_driver, "NPUUtils", lambda: fake.utils)
        patches.wrap(JITFunction, "run", self._run)
        patches.wrap(Heuristics, "run", self._as_launch)
        patches.wrap(JITFunction, "__call__", self._as_launch)  # It raises: the caller left out the grid.
        # Each kernel keeps the compile function as an attribute; a property on the class outranks that.
        compile = property(lambda kernel: self._compile, lambda kernel, real: vars(kernel).update(compile=real))
        patches.attribute(JITFunction, "compile", compile)
        for name in ("do_bench", "do_bench_npu"):
            patches.attribute(
                triton.testing, name, lambda call, *_, quantiles=None, **__: run_once(call, quantiles=quantiles)
            )
        if interpreter := sys.modules.get("triton.runtime.interpreter"):
            patches.wrap(interpreter.InterpretedFunction, "run", _refuse_interpreter)
            patches.wrap(interpreter.InterpretedFunction, "run", self._as_launch)
        patches.environment("TRITON_INTERPRET", "0")
        autotune_hooks.check_every_config(patches, self._launcher)
        aliases.install_aliases(patches, self._installation, self._session.chip)

    def _as_launch(self, call: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
        __tracebackhide__ = True
        with self._session.launching():
            return call(*arguments, **options)

    def _run(
        self, run: Callable[..., Any], kernel: Any, /, *arguments: Any, grid: Any, warmup: bool, **options: Any
    ) -> Any:
        """Wraps `JITFunction.run`: drops the options that this Triton does not know, and checks the grid."""
        __tracebackhide__ = True
        if Launcher.active is not self._launcher:
            return run(kernel, *arguments, grid=grid, warmup=warmup, **options)
        options = {
            name: plain(value)
            for name, value in options.items()
            if name not in self._unknown_options or name in kernel.arg_names
        }
        # Later versions take a `tl.constexpr` object as an argument, and 3.2.0 only its value.
        arguments = tuple(map(plain, arguments))

        def checked_grid(bound: dict[str, Any]) -> Sequence[int]:
            sizes = self._launcher.check_grid(grid(bound) if callable(grid) else grid, definition(kernel.fn))
            if math.prod(sizes) > MAX_PROGRAMS and os.environ.get(_NO_GRID_LIMIT, "0") == "0":
                # The fault is a known one. With this value 3.2.0 lets the launch go on, and the limit stays on.
                patches.environment(_NO_GRID_LIMIT, "false")
            return sizes

        with self._session.launching(), Patches() as patches:
            self._swap_cache(kernel, patches)
            if any(isinstance(value, TensorDescriptor) for value in (*arguments, *options.values())):
                descriptor_arguments.let_bind(kernel, make_backend(self._target), patches)
            try:
                return run(kernel, *arguments, grid=checked_grid, warmup=warmup, **options)
            except (TypeError, AttributeError) as error:
                if later_versions.accept(self._installation, str(error)):
                    raise refused_by_this_version(self._installation, str(error), definition(kernel.fn)) from error
                raise

    def _swap_cache(self, kernel: Any, patches: Patches) -> None:
        """Keeps simulated binaries out of the kernel's real cache, and apart for each state of its globals."""
        fingerprint = fingerprint_of(kernel)
        if warning := keys.changed_global(kernel, fingerprint):
            self._session.warn(warning)
        for each in fingerprint.kernels:
            for warning in removed_names(each.fn, each.src):
                self._session.warn(warning)
        if "device_caches" in vars(kernel):
            name = "device_caches"
            make = kernel.create_binder
        else:
            name = "cache"
            make = dict
        caches = vars(kernel).setdefault(_CACHES, {})
        key = (self._target, keys.kernel_key(fingerprint))
        patches.attribute(kernel, name, caches.setdefault(key, collections.defaultdict(make)))

    def _compile(
        self, source: Any, target: Any = None, options: dict[str, Any] | None = None, **_: Any
    ) -> SimulatedBinary:
        """Replaces Triton's `compile`: lowers the specialisation to TTIR, and returns a binary that simulates it."""
        options = options or {}
        later = {name: options[name] for name in sorted(_ASCEND_OPTIONS - {"stream"}) if options.get(name) is not None}
        with self._session.activity("compiling"):
            lowered = lowering.lower(source, self._target, self._installation, later)
            executable = _executable_of(lowered)
        if not lowered.is_reusable:
            # The next launch then runs the front end again, though it may find this translation.
            vars(source.fn).pop(_CACHES, None)
            _recent_executables.append(executable)
        return SimulatedBinary(executable, source, options)


def _executable_of(lowered: Lowered) -> Executable:
    executable = _executables.get(lowered.key)
    if executable is None:
        executable = _executable_of(lowered.general).shared_with(lowered) if lowered.general else Executable(lowered)
        _executables[lowered.key] = executable
    return executable


def _refuse_interpreter(*arguments: Any, **options: Any) -> None:
    raise SetupError("this kernel was defined under TRITON_INTERPRET=1, so it cannot be simulated: unset that variable")
