"""Finds the loops over a text's tokens whose body may run once for each distinct token.

That is so where the body reads nothing but the token. What leads from the text to the loop moves
into the body too, if it treats each word by itself: `findall(line.lower())`, or a comprehension.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from keyfold.compiler import ir
from keyfold.compiler.ir import Block, Collect, Guard, Instruction, Let, Loop
from keyfold.compiler.operations.text import SplitText
from keyfold.compiler.symbols import Column


def with_tallies(block: Block, outer: Mapping[str, Let]) -> Block:
    """`outer` has the columns that enclosing blocks define."""
    lets, done, rest = dict(outer), list[Instruction](), list(block)
    while rest:
        match instruction := rest.pop(0):
            case Let(result):
                lets[result.name] = instruction
            case ir.Branch(condition, then, otherwise):
                ways = with_tallies(then, lets), with_tallies(otherwise, lets)
                instruction = ir.Branch(condition, *ways)
            case ir.Machine(entry=entry):
                instruction = replace(instruction, entry=with_tallies(entry, lets))
            case Loop() if tally := _tally(instruction, done, rest, lets):
                done = [each for each in done if not _is_among(each, tally.otherwise)]
                instruction = tally
            case Loop(body=body):
                instruction = replace(instruction, body=with_tallies(body, lets))
        done.append(instruction)
    return tuple(done)


def _tally(
    given: Loop,
    before: Sequence[Instruction],
    after: Sequence[Instruction],
    lets: Mapping[str, Let],
) -> ir.Tally | None:
    """Only what is in the loop's own block may move, since every row of that reaches the loop."""
    loop, moved = given, list[Instruction]()
    if not _reads_only_its_element(loop):
        return None
    for instruction in reversed(before):
        match instruction:
            case Collect(result, channel, (Loop() as first,)) if result.name == loop.lists.name:
                others = tuple(each for each in (*before, *after) if not _is_among(each, moved))
                is_shared = any(column.name == result.name for column in ir.columns_read(others))
                if is_shared or ir.emits(instruction) or not _reads_only_its_element(first):
                    return None
                loop = replace(first, body=(Collect(result, channel, first.body), loop))
                moved.insert(0, instruction)
    if isinstance(text := loop.lists, SplitText) and text.separator:
        return ir.Tally(text.text, text.separator, loop.element, loop.body, (*moved, given))
    steps = list[Let]()
    while (step := lets.get(text.name)) and step.by_word:
        steps.insert(0, step)
        text = _subject(step)
    if not steps:
        return None
    if len(steps) == 1 and isinstance(loop.lists, SplitText):
        return ir.Tally(text, None, loop.element, loop.body, (*moved, given))
    texts = {_subject(step).name for step in steps}
    tests = {name: let for name, let in lets.items() if let.by_word and _subject(let).name in texts}
    guards = [each for each in before if isinstance(each, Guard) and each.holds.name in tests]
    body: Block = (*steps, *(tests[guard.holds.name] for guard in guards), *guards, loop)
    return ir.Tally(text, None, text, body, (*guards, *moved, given))


def _reads_only_its_element(loop: Loop) -> bool:
    name = loop.element.name
    return all(each.name == name or ir.is_from(each, name) for each in ir.columns_read(loop.body))


def _subject(step: Let) -> Column:
    text = step.operands[0]
    assert isinstance(text, Column)
    return text


def _is_among(instruction: Instruction, others: Sequence[Instruction]) -> bool:
    return any(instruction is other for other in others)
