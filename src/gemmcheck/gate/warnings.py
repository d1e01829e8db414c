"""The warnings: what a reviewer should know about a config, although it does not fail the change."""

from gemmcheck.core.results import Finding
from gemmcheck.core.target import Target
from gemmcheck.core.triton_config import TritonConfig, config_label
from gemmcheck.gate.changes import Change, Difference
from gemmcheck.gate.findings import GateFindings
from gemmcheck.gate.probes import clamps
from gemmcheck.gate.recorded_kernels import RecordedKernel
from gemmcheck.gate.runner import KernelRunner
from gemmcheck.gate.safety import overflows


def add_warnings(runner: KernelRunner, difference: Difference, findings: GateFindings) -> None:
    def about(change: Change) -> None:
        _spills(change)
        _overflow(change)
        _rewritten(change, difference)
        _duplicate(change, difference, runner)
        _ignored_options(change, runner.target)

    runner.map(about, difference.changes)
    _dropped_options(runner, difference, findings)


def _spills(change: Change) -> None:
    spilling = [
        each for each in change.checked if each.result.resources.get("spills") and each.result.executed
    ]
    if spilling:
        spilling.sort(key=lambda each: (each.forwarded, -each.result.resources["spills"]))
        worst = spilling[0]
        change.findings.add(
            "warning",
            Finding("spills", f"{worst.result.resources['spills']} vector registers are spilled"),
            *(each.kernel.problem for each in spilling),
            forwarded=worst.forwarded,
        )


def _overflow(change: Change) -> None:
    over = sorted(overflows(change, forwarded=True), key=lambda each: each.forwarded)
    if over and not any(error.kind == "over-lds" for error in change.findings.errors):
        dtypes = ", ".join(dict.fromkeys(each.kernel.problem.dtype for each in over))
        finding = Finding("over-lds", f"does not fit in {dtypes}: {over[0].result.reason}")
        change.findings.add(
            "warning", finding, *(each.kernel.problem for each in over), forwarded=over[0].forwarded
        )


def _rewriting(written: TritonConfig, offered: TritonConfig | None) -> str:
    if offered is None:
        return "Inductor drops it from the list"
    before, after = written.to_dict(), offered.to_dict()
    changes = (f"{key}={value} into {after[key]}" for key, value in before.items() if value != after[key])
    return f"Inductor turns {' and '.join(changes)}"


def _rewritten(change: Change, difference: Difference) -> None:
    for problem in difference.problems:
        offered = dict(difference.new[problem].entries).get(change.config, change.config)
        is_news = (change.config, offered) not in difference.base[problem].entries
        if offered != change.config and is_news and not clamps(problem, change.config):
            change.findings.add("warning", Finding("rewritten", _rewriting(change.config, offered)), problem)


def _duplicate(change: Change, difference: Difference, runner: KernelRunner) -> None:
    if message := _repetition(change, difference) or _twin(change, difference, runner):
        change.findings.add("warning", Finding("duplicate", message))


def _repetition(change: Change, difference: Difference) -> str | None:
    """Inductor offers each config once, however many entries lead to it."""
    entries = difference.new[difference.problems[0]].entries if difference.problems else []
    offered = dict(entries).get(change.config)
    writers = [written for written, final in entries if offered and final == offered]
    if change.kind == "changed" or len(writers) < 2:
        return None
    others = [each for each in writers if each != change.config]
    return (
        f"Inductor makes the same of {config_label(others[0].to_dict())}" if others else "it is listed twice"
    )


def _twin(change: Change, difference: Difference, runner: KernelRunner) -> str | None:
    """Another config with the same machine code, on one problem in each dtype."""
    probed = [each.kernel for each in change.checked if each.kernel.problem in difference.problems]
    firsts = {kernel.problem.dtype: kernel for kernel in reversed(probed)}
    ours = list(firsts.values())[::-1]

    def matches(name: str, *, forwarded: bool) -> bool:
        return all(
            (other := _named(difference, kernel, name))
            and runner.same_code(kernel, other, forwarded=forwarded)
            for kernel in ours
        )

    for other in difference.new[ours[0].problem].kernels if ours else []:
        is_near = other.tile == ours[0].tile and other.name != ours[0].name
        if is_near and matches(other.name, forwarded=False):
            until = "" if matches(other.name, forwarded=True) else ", until torch passes its options on"
            return f"the same machine code as {config_label(other.config)}{until}"
    return None


def _named(difference: Difference, beside: RecordedKernel, name: str) -> RecordedKernel | None:
    return next((each for each in difference.new[beside.problem].kernels if each.name == name), None)


def _ignored_options(change: Change, target: Target) -> None:
    """Only in a config that someone has just written, and only where it departs from ROCm's usual value."""
    ignored = target.ignored_options if change.kind == "added" else ()
    values = change.config.to_dict()
    if unusual := [f"{key}={values[key]}" for key in ignored if values[key] != getattr(TritonConfig, key)]:
        message = f"Triton ignores {' and '.join(unusual)} on {target.name}"
        change.findings.add("warning", Finding("option-ignored", message))


def _dropped_options(runner: KernelRunner, difference: Difference, findings: GateFindings) -> None:
    """It is torch's doing, not any one config's."""
    kernels = [kernel for change in difference.changes for kernel in change.kernels or change.stand_ins]
    keys = sorted({key for kernel in kernels for key in kernel.dropped} - set(runner.target.ignored_options))
    if keys:
        losses = [Finding("option-dropped", "", facts={"option": key}) for key in keys]
        runner.known.label(losses, {"backend": "triton"})
        message = f"torch does not pass {' or '.join(keys)} to Triton; the kernels were checked both ways"
        known = losses[0].known if all(loss.known for loss in losses) else None
        findings.add("warning", Finding("option-dropped", message, known))
