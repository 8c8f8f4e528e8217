"""The second phase of a call: launches the kernel with its tensors, a new workspace and the tiling data."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass, replace

import msgspec
import torch

from ascend_sim._ascendc.launching.arguments import SYSTEM_WORKSPACE_BYTES, UserWorkspace
from ascend_sim._ascendc.launching.launch import launch
from ascend_sim._ascendc.launching.programs import Kernel
from ascend_sim._ascendc.operators.definition import Definition
from ascend_sim._device import backend, graphs


def device() -> str:
    """Returns where tensors are allocated. Beside the real torch_npu there is no simulated device, so it is the CPU."""
    return "npu" if backend.is_loaded() else "cpu"


def _packed_list(tensors: Sequence[torch.Tensor]) -> bytes:
    """Packs a list of tensors as include/kernel_operator_list_tensor_intf.h reads it."""
    words = []
    for index, tensor in enumerate(tensors):
        words += [tensor.dim() | index << 32, *tensor.shape]
    words = [8 * (1 + len(words)), *words, *(tensor.data_ptr() for tensor in tensors)]
    return struct.pack(f"{len(words)}Q", *words)


@dataclass(frozen=True)
class Plan:
    """A launch that the tiling has prepared."""

    definition: Definition
    kernel: Kernel
    blocks: int
    workspace_size: int
    tiling_data: bytes
    # For each parameter, whether it is set to 0 before the launch.
    zeroed: Sequence[bool]

    def run_on_views(self, tensors: Sequence[Sequence[torch.Tensor]]) -> None:
        """Launches as a generated aclnn entry does. With AutoContiguous, the kernel gets copies of strided inputs."""
        __tracebackhide__ = True
        definition = self.definition
        used = list(tensors)
        for position, parameter in enumerate(definition.inputs):
            if definition.is_made_contiguous(parameter):
                used[position] = [tensor.contiguous() for tensor in tensors[position]]
        in_place: list[tuple[torch.Tensor, torch.Tensor]] = []
        for position, parameter in enumerate(definition.outputs, len(definition.inputs)):
            if (changed := definition.input_named(parameter.name)) is not None:
                used[position] = used[changed]
                in_place += zip(tensors[changed], used[changed])
        self.run(used)
        for original, copy in in_place:
            if copy is not original:
                original.copy_(copy)

    def run(self, tensors: Sequence[Sequence[torch.Tensor]]) -> None:
        """Launches the kernel with the tensors of each input and each output."""
        __tracebackhide__ = True
        arguments: list[object] = []
        for parameter, members, is_zeroed in zip(self.definition.parameters, tensors, self.zeroed):
            if is_zeroed:
                for tensor in members:
                    tensor.zero_()
            if not members:
                arguments.append(None)
            else:
                arguments.append(_packed_list(members) if parameter.is_list else members[0])
        # CANN gives the kernel the address after the system's part, even if the workspace is smaller than that.
        workspace = torch.empty(self.workspace_size, dtype=torch.uint8, device=device())
        arguments += [UserWorkspace(workspace.data_ptr() + SYSTEM_WORKSPACE_BYTES), self.tiling_data]
        launch(self._kernel_with_workspace, self.blocks, lambda kernel: arguments)
        # A graph must keep the tensors that the kernel reaches only by their addresses.
        graphs.defer(lambda: (tensors, workspace))

    def _kernel_with_workspace(self) -> Kernel:
        """Returns the kernel with the usual name for its workspace, since the checks know a workspace by its name."""
        names = self.kernel.definition.parameters
        definition = msgspec.structs.replace(self.kernel.definition, parameters=[*names[:-2], "workspace", names[-1]])
        return replace(self.kernel, definition=definition)
