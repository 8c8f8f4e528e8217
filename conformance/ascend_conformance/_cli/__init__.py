"""The `ascend-conformance` command. Heavy modules are imported inside the commands, so that `--help` is quick."""

import contextlib
import gc
import secrets
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ascend_conformance._cli import values
from ascend_conformance._cli.interrupts import watch_signals
from ascend_conformance._environment import keep_torch_npu_out
from ascend_conformance._errors import BrokenDevice, NotRunnable, UsageError
from ascend_conformance._options import DEFAULT_OUT, DEFAULT_SOC, DEFAULT_TIMEOUT, NOT_JUDGED, PROFILES, TARGETS

if TYPE_CHECKING:
    from ascend_conformance._output.folder import ReportFolder

_Decorator = Callable[[Callable[..., None]], Callable[..., None]]


class _Commands(click.Group):
    """Turns the errors of any command into a message and exit code 2."""

    def invoke(self, ctx: click.Context) -> Any:
        keep_torch_npu_out()
        watch_signals()
        try:
            return super().invoke(ctx)
        except (UsageError, NotRunnable, BrokenDevice) as error:
            click.echo(f"error: {error}", err=True)
        except KeyboardInterrupt:
            click.echo("error: interrupted", err=True)
        ctx.exit(NOT_JUDGED)


class _WritesReports(click.Command):
    """A command with `--out`. If its arguments are refused, the reports of an earlier run are withdrawn."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        given = args.copy()
        try:
            return super().parse_args(ctx, args)
        except click.UsageError:
            if out := self._folder_in(given):
                with contextlib.suppress(UsageError), _folder(Path(out)):
                    pass
            raise

    def _folder_in(self, args: list[str]) -> str | None:
        """Reads `--out` alone, since the other arguments may be anything."""
        finder = click.Command(None, params=[click.Option(["--out"])], add_help_option=False)
        lenient: dict[str, Any] = {"ignore_unknown_options": True, "allow_extra_args": True}
        try:
            out: str | None = finder.make_context(None, args, **lenient).params["out"]
        except click.UsageError:
            return None
        default = next(parameter.default for parameter in self.params if parameter.name == "out")
        if not out and isinstance(default, str):
            return default
        return out


@contextlib.contextmanager
def _folder(out: Path) -> Iterator["ReportFolder"]:
    """Claims the report folder. Do it before the slow imports: a run killed in those must leave no earlier pass."""
    from ascend_conformance._output.folder import ReportFolder

    with ReportFolder(out) as folder:
        folder.claim_if_present()
        yield folder


@contextlib.contextmanager
def _heavy_imports() -> Iterator[None]:
    """Keeps the garbage collector away from what the block imports, which saves a quarter of the start-up time."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _start_server() -> None:
    """Starts the process that runs implementations. Call it before the heavy imports, which it has too."""
    from ascend_conformance._sandbox.processes import early_server

    click.get_current_context().with_resource(early_server())


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="ascend-conformance")
def main() -> None:
    """Finds faults in Ascend NPU attention kernels, with or without an NPU.

    Exit code 1: a check failed. Otherwise 2: bad usage or set-up, or something could not be judged. Otherwise 0.
    """


def _all_of(*options: _Decorator) -> _Decorator:
    """Joins click options into one decorator, in this order."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _implementations(help: str) -> _Decorator:
    return click.option("--impl", "implementations", multiple=True, metavar="FILE.py:NAME|MODULE:NAME", help=help)


_TARGETS = click.Choice(TARGETS, case_sensitive=False)
_SECONDS = click.FloatRange(0, 1e6, min_open=True)
_where_and_how = _all_of(
    click.option("--target", type=_TARGETS, default="auto", help="auto is sim only where there is no sign of CANN."),
    click.option("--soc", default=DEFAULT_SOC, help="The chip to simulate."),
    click.option("--strict", is_flag=True, help="Let warnings fail a check."),
    click.option(
        "--timeout", type=_SECONDS, default=DEFAULT_TIMEOUT, metavar="SECONDS", help="When a call counts as hanging."
    ),
    click.option("-v", "--verbose", "is_verbose", is_flag=True, help="Print every finding in full, and every note."),
)
_what_to_check = _all_of(
    _implementations("What to check. Without it, those that pyproject.toml lists, or else this project's kernels."),
    click.option(
        "--only", multiple=True, metavar="AXIS=VALUES", help="Keep to a domain, as in dtype=float16 or N=16..256:16."
    ),
    click.option(
        "--cases", type=click.IntRange(1, 10**9), help="Cases to judge in each check, in place of the profile's number."
    ),
)
_SEEDS = click.IntRange(-(2**63), 2**63 - 1)
_PATH = click.Path(path_type=Path)
_constant_seed = click.option("--seed", type=_SEEDS, default=0, metavar="N")
_many_checks = _all_of(
    click.argument("operators", nargs=-1, metavar="[OPERATOR]..."),
    _what_to_check,
    click.option("--profile", type=click.Choice(list(PROFILES), case_sensitive=False), default="quick"),
    _where_and_how,
    click.option("--known", type=_PATH, metavar="FILE", help="The known failures, as TOML."),
    click.option("-x", "exit_first", is_flag=True, help="Stop at the first error, without shrinking."),
    click.option(
        "-j", "workers", type=click.IntRange(1, 1024), help="Cores to use on this machine. By default, all of them."
    ),
    click.option(
        "--tx", "gateways", multiple=True, metavar="GATEWAY", help="A pytest-xdist worker, such as 4*ssh=HOST."
    ),
    click.option("--shard", callback=values.shard, metavar="I/N", help="Do only this share of the work."),
    click.option("--out", type=_PATH, default=DEFAULT_OUT, metavar="DIR", help="The reports' folder."),
)


@main.command(cls=_WritesReports)
@_many_checks
@_constant_seed
def run(out: Path, **options: Any) -> None:
    """Check implementations against the references.

    OPERATOR is a built-in one, or FILE.py:NAME or MODULE:NAME for one of your own.
    """
    with _folder(out) as folder:
        _start_server()
        with _heavy_imports():
            from ascend_conformance._cli.running import run_command
            from ascend_conformance._cli.stages import Options

        raise SystemExit(run_command(Options(**options), folder))


@main.command(cls=_WritesReports)
@click.option("--time", "seconds", default="30m", callback=values.duration, metavar="TIME", help="As in 90s or 8h.")
@_many_checks
@click.option("--seed", type=_SEEDS, metavar="N", help="By default, a new one each time.")
def fuzz(out: Path, seconds: float, seed: int | None, **options: Any) -> None:
    """Search for faults for a given time, steering towards large errors and rarely run code."""
    with _folder(out) as folder:
        with _heavy_imports():
            from ascend_conformance._cli.fuzzing import fuzz_command
            from ascend_conformance._cli.stages import Options

        if seed is None:
            seed = secrets.randbelow(10**9)
        raise SystemExit(fuzz_command(Options(seed=seed, **options), seconds, folder))


@main.command(cls=_WritesReports)
@click.argument("case", type=_PATH)
@click.option("--operator", metavar="FILE.py:NAME|MODULE:NAME", help="Where the case's operator is, if it is your own.")
@_implementations("What to run it on.")
@_where_and_how
@click.option("--pdb", "debugs", is_flag=True, help="Run in this process, and enter the debugger at a finding.")
@click.option("--out", type=_PATH, metavar="DIR", help="Write reports too.")
def replay(case: Path, operator: str | None, debugs: bool, out: Path | None, **options: Any) -> None:
    """Run one stored case again."""
    with _folder(out) if out else contextlib.nullcontext() as folder:
        _start_server()
        with _heavy_imports():
            from ascend_conformance._cli.replaying import replay_command
            from ascend_conformance._cli.stages import Options

        raise SystemExit(replay_command(Options(**options), case, operator, debugs, folder))


@main.command()
@click.argument("paths", nargs=-1, type=_PATH, metavar="[RESULTS]...")
@click.option("--out", type=_PATH, metavar="DIR", help=f"By default, beside a single file, or else {DEFAULT_OUT}.")
def report(paths: tuple[Path, ...], out: Path | None) -> None:
    """Build the reports from results files, or their folders, merged into one."""
    from ascend_conformance._cli.reporting import report_command

    raise SystemExit(report_command(paths, out))


@main.command()
@click.argument("old", type=_PATH)
@click.argument("new", type=_PATH)
@click.option("--markdown", type=_PATH, metavar="FILE", help="Write the changes as Markdown too.")
def diff(old: Path, new: Path, markdown: Path | None) -> None:
    """Show what changed between two results. Exit code 1 means a regression."""
    from ascend_conformance._cli.reporting import diff_command

    raise SystemExit(diff_command(old, new, markdown))


@main.command()
@click.argument("operator")
@_what_to_check
@_constant_seed
@_where_and_how
def bench(operator: str, **options: Any) -> None:
    """Check an implementation, then time it on the device and report TOPS and TB/s."""
    with _heavy_imports():
        from ascend_conformance._cli.benchmarking import bench_command
        from ascend_conformance._cli.stages import Options

    raise SystemExit(bench_command(Options(operators=[operator], **options)))


@main.command()
@click.argument("operator", required=False)
@_what_to_check
@_constant_seed
@_where_and_how
def init(operator: str | None, **options: Any) -> None:
    """Print tables for pyproject.toml. No file is changed.

    With OPERATOR and --impl, it finds the domain in which that implementation works. Without them, it reads the
    project's build files, and names its Ascend C modules, libraries and operators.
    """
    if operator is None:
        if options["implementations"] or options["only"]:
            raise UsageError("--impl and --only need an operator, as in `init attention --impl FILE.py:NAME`")
        with _heavy_imports():
            from ascend_conformance._cli.proposing import propose_command

        raise SystemExit(propose_command(options["soc"]))
    if not options["implementations"]:
        raise UsageError("init needs --impl FILE.py:NAME or --impl MODULE:NAME")
    _start_server()
    with _heavy_imports():
        from ascend_conformance._cli.probing import probe_command
        from ascend_conformance._cli.stages import Options

    raise SystemExit(probe_command(Options(operators=[operator], **options)))


@main.command()
def doctor() -> None:
    """Say what is installed, what will run, and how to fix the rest."""
    from ascend_conformance._cli.doctor import doctor_command

    raise SystemExit(doctor_command())


@main.command("list")
@click.argument("operator", required=False)
def list_operators(operator: str | None) -> None:
    """Show the operators, or the axes of one."""
    from ascend_conformance._cli.listing import describe_operator, describe_operators

    click.echo(describe_operator(operator) if operator else describe_operators())
