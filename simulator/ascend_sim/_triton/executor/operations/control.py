"""Branches, loops, calls and barriers. Calls are inlined."""

import graphlib
import re
from collections.abc import Sequence

from ascend_sim._session.findings import Unsupported
from ascend_sim._triton.executor import pointers, suspects
from ascend_sim._triton.executor.barriers import Barrier
from ascend_sim._triton.executor.scheduler import CHECK_EVERY, Loop
from ascend_sim._triton.executor.table import translates
from ascend_sim._triton.executor.translator import Translator
from ascend_sim._triton.executor.values import AnyValue, Value
from ascend_sim._triton.ir.nodes import Block, Operation, Region, Variable

# The number of 32-bit words in the counter of Philox.
_COUNTER_WORDS = 4


def _in_flow_order(body: Region) -> list[Block]:
    """The reachable blocks. The front end makes blocks only for an `if` that returns, so they form no cycle."""
    blocks = {block.label: block for block in body.blocks}
    predecessors: dict[Block, list[Block]] = {body.blocks[0]: []}
    pending = [body.blocks[0]]
    while pending:
        block = pending.pop()
        for successor in map(blocks.__getitem__, block.operations[-1].successors):
            if successor not in predecessors:
                pending.append(successor)
            predecessors.setdefault(successor, []).append(block)
    try:
        return list(graphlib.TopologicalSorter(predecessors).static_order())
    except graphlib.CycleError:
        raise Unsupported("the simulator lacks loops made of plain branches") from None


@translates("tt.func")
def _inline(
    translator: Translator, body: Region, arguments: Sequence[AnyValue], results: Sequence[Variable]
) -> list[AnyValue]:
    """Translates a function's body in place. With several blocks, a variable says which of them runs next."""
    blocks = _in_flow_order(body)
    if len(blocks) == 1:
        return translator.run(blocks[0], arguments)
    current = translator.fresh_name()
    returned = translator.declare(results)
    caller = translator.location
    numbers = {block.label: number for number, block in enumerate(blocks)}
    parameters = {block.label: translator.declare(block.arguments) for block in blocks[1:]}

    def jump(label: str, values: Sequence[AnyValue]) -> None:
        translator.move(parameters[label], values)
        translator.emit(f"{current}={numbers[label]}")

    def leave(terminator: Operation, operands: list[AnyValue]) -> None:
        if terminator.name == "cf.br":
            jump(terminator.successors[0], operands)
        elif terminator.name == "cf.cond_br":
            translator.visit(terminator, caller)
            condition, *passed = operands
            _, count_if_true, _ = terminator.attributes["operandSegmentSizes"]
            values_by_arm = (passed[:count_if_true], passed[count_if_true:])
            arms = zip(_headers(translator, condition), terminator.successors, values_by_arm)
            for (header, arm), label, values in arms:
                with translator.block(header), translator.covered(terminator, arm):
                    jump(label, values)
        else:
            # A function's implicit return carries the position of its last statement.
            if translator.kernel.is_return(terminator.location):
                translator.visit(terminator, caller)
            translator.move(returned, operands)
        translator.location = caller

    leave(blocks[0].operations[-1], translator.run(blocks[0], arguments))
    for block in blocks[1:]:
        with translator.block(f"if {current}=={numbers[block.label]}:"), translator.covered():
            leave(block.operations[-1], translator.run(block, translator.here(parameters[block.label])))
    return returned


def is_philox(function: str) -> bool:
    """Says whether this function makes Triton's random numbers. Its first four arguments are the counter."""
    return re.search(r"(^|\.)philox_impl__", function) is not None


@translates("tt.call")
def _call(translator: Translator, operation: Operation, *arguments: AnyValue) -> list[AnyValue]:
    """Inlines a call. A call of Philox first has its counter checked for overflow."""
    callee = operation.attributes["callee"]
    body = translator.kernel.module.functions[callee]
    counters = [value for value in arguments[:_COUNTER_WORDS] if isinstance(value, Value)]
    if not (is_philox(callee) and translator.tracks_overflow and len(counters) == _COUNTER_WORDS):
        return _inline(translator, body, arguments, operation.results)
    checked = suspects.random_counters(translator, counters)
    # Philox itself wraps on purpose.
    translator.tracks_overflow = False
    results = _inline(translator, body, [*checked, *arguments[_COUNTER_WORDS:]], operation.results)
    translator.tracks_overflow = True
    return results


def _headers(translator: Translator, condition: AnyValue) -> list[tuple[str, str]]:
    """Returns the Python header and the name of each arm of a branch."""
    assert isinstance(condition, Value)
    translator.require_defined([condition], "a branch")
    # Not `else`: what moves out of the second arm lands between the two.
    return [(f"if {condition.name}:", "true"), (f"if not {condition.name}:", "false")]


@translates("scf.if")
def _if(translator: Translator, operation: Operation, condition: Value) -> list[AnyValue]:
    """Translates a branch, whose arms assign the same result variables."""
    results = translator.declare(operation.results)
    for (header, arm), region in zip(_headers(translator, condition), operation.regions):
        with translator.block(header), translator.covered(operation, arm):
            if region.blocks:
                translator.move(results, translator.run(region.blocks[0]))
    return results


@translates("scf.for")
def _for(
    translator: Translator, operation: Operation, start: Value, stop: Value, step: Value, *initial: AnyValue
) -> list[AnyValue]:
    """Translates a counted loop. One whose step is not positive is reported as endless."""
    translator.require_defined([start, stop, step], "the bounds of a loop")
    carried = translator.declare(operation.results)
    translator.move(carried, initial)
    stride = step.name
    if step.constant is None or step.constant <= 0:
        location = translator.bind(translator.location)
        fail = f"launch.fail('endless-loop',f'this loop never ends: its step is {{{step.name}}}',{location})"
        translator.emit(f"if {step.name}<=0 and {start.name}<{stop.name}:{fail}")
        stride = f"max({step.name},1)"
    counter = translator.fresh_name()
    steps = f"range({start.name},{stop.name},{stride})"
    if translator.tracks_overflow:
        carries_integers = any(result.type.is_integer for result in operation.results)
        steps = f"launch.steps({steps},{carries_integers})"
    with translator.block(f"for {counter} in {steps}:"), translator.covered(operation, "body"):
        if translator.tracks_overflow:
            # The counter is as far from its exact value as the start is.
            translator.emit(f"if overflows:carry(overflows,{(counter,)},{(start.name,)})")
        arguments = [Value(counter, start.type, None, translator.scope), *translator.here(carried)]
        translator.move(carried, translator.run(operation.regions[0].blocks[0], arguments))
    return carried


@translates("scf.while")
def _while(translator: Translator, operation: Operation, *initial: AnyValue) -> list[AnyValue]:
    """Translates a `while` loop, which pauses now and then so that the scheduler can see whether it is stuck."""
    test, body = (region.blocks[0] for region in operation.regions)
    carried = translator.declare(test.arguments)
    results = translator.declare(operation.results)
    translator.move(carried, initial)
    steps = translator.fresh_name()
    earlier_accesses = len(translator.output.accesses)
    translator.emit(f"{steps}=0")
    with translator.block("while True:"):
        condition, *passed = translator.run(test, translator.here(carried))
        _, (if_false, _) = _headers(translator, condition)
        translator.move(results, passed)
        translator.emit(f"{if_false}break")
        with translator.covered(operation, "body"):
            translator.move(carried, translator.run(body, translator.here(results)))
        polls = any(access.synchronising for access in translator.output.accesses[earlier_accesses:])
        state = ",".join(value.name for value in pointers.flatten(translator, carried))
        translator.emit(f"{steps}+=1")
        translator.emit(
            f"if not {steps}%{CHECK_EVERY}:yield {translator.bind(Loop(translator.location, polls))},{steps},[{state}]"
        )
    translator.output.pauses = True
    return results


@translates("tt.custom")
def _synchronise(translator: Translator, operation: Operation) -> None:
    """Translates Ascend's barriers. At one for all programs, the program pauses."""
    name = operation.attributes["op_name"]
    if name == "sync_block_all":
        mode = operation.attributes["str_args"][0]
        uses_cube = any(each.name.startswith("tt.dot") for each in translator.kernel.module.walk())
        if mode != "all_vector" and not uses_cube:
            translator.note_not_checked(
                f"whether a barrier for cube cores hangs in {translator.kernel.name}, which uses none"
            )
        translator.emit(f"yield {translator.bind(Barrier(translator.location, mode, uses_cube))}")
        translator.output.pauses = True
    # The other two order the cube and vector halves of one program, which here runs in source order.
    elif name not in ("sync_block_set", "sync_block_wait"):
        raise Unsupported(f"the simulator lacks the custom operation {name}")


@translates("gpu.barrier", "ttg.barrier", "ttg.local_barrier", "tt.annotation")
def _no_effect(translator: Translator, operation: Operation, *operands: AnyValue) -> None:
    """Hints to the compiler, and barriers within one program."""
