"""Puts together the host's side of a simulation."""

from ascend_sim._host.collectives import refuse_hccl
from ascend_sim._host.native import NativeCode
from ascend_sim._host.operators import install_operators
from ascend_sim._host.subprocesses import follow_subprocesses
from ascend_sim._host.torch_compile import run_compiled_code_eagerly
from ascend_sim._host.torch_npu import install_torch_npu
from ascend_sim._session.patches import Patches
from ascend_sim._session.session import Session


def install_host(patches: Patches, session: Session) -> None:
    """Installs the vendor's packages, the stand-ins for native code, and the simulation of subprocesses.

    Whatever can really run some native code is installed after this, and is then asked first.
    """
    install_torch_npu(patches, session.chip)
    native_code = NativeCode()
    native_code.install(patches)
    install_operators(patches, native_code)
    follow_subprocesses(patches, session)
    run_compiled_code_eagerly(patches, session)
    refuse_hccl(patches)
