"""What launches have found during one period of a simulation, such as one test."""

import contextlib
from dataclasses import dataclass, field

from ascend_sim._session.coverage import Coverage
from ascend_sim._session.findings import Finding, Unsupported
from ascend_sim._session.launching import findings_behind


@dataclass(kw_only=True)
class Capture:
    """What launches have found. It includes what the caller caught, so that a fallback cannot hide it."""

    findings: list[Finding] = field(default_factory=list)
    # The findings that a launch did not go on past.
    stops: list[Finding] = field(default_factory=list)
    # The ordinary exceptions that left a launch. Each is a fault if the caller hid it and went on.
    launch_errors: list[Finding] = field(default_factory=list)
    # What a real device refuses in host code, such as tensors on two devices.
    device_warnings: list[Finding] = field(default_factory=list)
    # What may explain a wrong result, but is no fault if the results are right.
    hints: list[Finding] = field(default_factory=list)
    # What could not be simulated.
    unsupported: list[Unsupported] = field(default_factory=list)
    # How many of `findings` came before the first of those. The later ones may be its consequences.
    findings_before_gap: int = 0
    coverage: Coverage = field(default_factory=Coverage)
    launches: int = 0
    # The largest number of variants that a launch had, such as the usable configs of an autotuned kernel.
    most_variants: int = 1

    def forget_error(self, error: BaseException, *, was_expected: bool) -> None:
        """Drops the launch errors behind an exception that a test has seen, since nothing has hidden them.

        If the test expected the exception, a `compile-error` is dropped too, because a device would also raise it.
        """
        for finding in findings_behind(error):
            _discard(self.launch_errors, finding)
            if was_expected and finding.kind == "compile-error":
                _discard(self.findings, finding)
                _discard(self.stops, finding)


def _discard(findings: list[Finding], finding: Finding) -> None:
    with contextlib.suppress(ValueError):
        findings.remove(finding)
