"""Search text, with grep's output and exit status. Files may be compressed, and folders are read
recursively. Regular expressions are of the extended kind, as in ripgrep.

example:
  keyfold grep -n -i 'time(d )?out' logs/
"""

from __future__ import annotations

import os
import re
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import TYPE_CHECKING

from keyfold.cli import shared
from keyfold.errors import KeyfoldError, UsageError
from keyfold.options import ReadOptions, RunOptions, WriteOptions

if TYPE_CHECKING:
    from keyfold.patterns.grep import Search
    from keyfold.patterns.grep_output import Layout
    from keyfold.runtime.driver import Driver

USAGE = "PATTERN [INPUT]... [OPTION]..."
FAILED = 2
"""1 means that nothing was found."""

_SWITCHES = (
    ("-E", "--extended-regexp", "changes nothing"),
    ("-F", "--fixed-strings", "the pattern is plain text"),
    ("-i", "--ignore-case", "letter case doesn't matter"),
    ("-v", "--invert-match", "select the lines that don't match"),
    ("-w", "--word-regexp", "match whole words"),
    ("-x", "--line-regexp", "match whole lines"),
    ("-o", "--only-matching", "print each match, not its line"),
    ("-c", "--count", "print how many lines match in each file"),
    ("-l", "--files-with-matches", "print the names of the files that match"),
    ("-q", "--silent", "print nothing"),
    ("-n", "--line-number", "print line numbers"),
    ("-r", "--recursive", "with no input, search this folder"),
)


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("words", nargs="*", metavar="PATTERN INPUT", help="by default standard input is read")
    add("-e", "--regexp", action="append", metavar="PATTERN", help="one of several patterns")
    for short, long, help in _SWITCHES:
        add(short, long, action="store_true", help=help)
    add("-H", "--with-filename", dest="names", action="store_const", const=True, help="name files")
    add("-h", "--no-filename", dest="names", action="store_const", const=False, help="never do")
    add("-A", "--after-context", type=int, metavar="N", help="print N lines after each match")
    add("-B", "--before-context", type=int, metavar="N", help="print N lines before each match")
    add("-C", "--context", type=int, metavar="N", help="both")
    reading = parser.add_argument_group("reading")
    shared.add_options(reading, ReadOptions, only=["record_start", "encoding"])
    writing = parser.add_argument_group("writing")
    writing.add_argument("--output", metavar="PATH", help="a file, or DIR/ for a folder")
    shared.add_options(writing, WriteOptions, only=["overwrite", "limit"])
    shared.add_run_flags(parser)


def rewrite_arguments(arguments: Iterable[str]) -> list[str]:
    """argparse would refuse `-e -x`, and take `-e=x` for `x` and `-2` for the pattern."""
    words, rewritten = iter(arguments), list[str]()
    for word in words:
        if word == "--":
            return [*rewritten, word, *words]
        if word.startswith("-e") or word == "--regexp":
            pattern = next(words, None) if word in ("-e", "--regexp") else word[2:]
            word = word if pattern is None else f"--regexp={pattern}"
        elif re.fullmatch(r"-\d+", word):
            word = f"--context={word[1:]}"
        rewritten.append(word)
    return rewritten


def run(given: Namespace) -> int:
    shared.start_polars(given)
    from keyfold.patterns.grep_output import Listing
    from keyfold.report.explain import explain
    from keyfold.running import explaining, running
    from keyfold.storage import commit, files, finding
    from keyfold.storage.names import located

    search, names = _search(given), given.words if given.regexp else given.words[1:]
    names = names or [os.curdir if given.recursive else files.STANDARD_STREAM]
    reading = ReadOptions.of(shared.keywords(given, ReadOptions))
    writing = WriteOptions.of(shared.keywords(given, WriteOptions))
    progress = bool(given.output) or not sys.stdout.isatty()
    options = RunOptions.of(shared.keywords(given, RunOptions))
    errors = []

    def on_bad_file(error: KeyfoldError) -> None:
        if given.output:  # which appears whole or not at all
            raise error
        errors.append(error)
        print(f"keyfold: {error}", file=sys.stderr)

    with explaining(options) if given.explain else running(options, progress) as driver:
        is_written = given.output and not (given.explain or given.silent)
        if (
            is_written
            and given.output != files.STANDARD_STREAM
            and not commit.is_stream(given.output)
        ):
            driver.outputs.require_writable(given.output, writing.overwrite)
        found = finding.find(names, reading, "text", driver.spool, on_bad_file, driver.in_tasks)
        several = len(names) > 1 or len(found) + len(errors) > 1 or located(names[0]).is_dir()
        layout = _layout(given, several)
        listing = Listing(found, search, layout, writing.limit, on_bad_file, reading.record_start)
        if given.explain:
            print(explain(listing.flow, driver.options), end="")
            return 0
        with closing(listing.text(driver)) as pieces:
            _deliver(driver, pieces, given, writing)
    return FAILED if errors and not (given.silent and listing.found) else int(not listing.found)


def _search(given: Namespace) -> Search:
    from keyfold.patterns.grep import Search

    if not (patterns := given.regexp or given.words[:1]):
        raise UsageError("Give a pattern to search for.")
    return Search.of(
        "\n".join(patterns).split("\n"),
        fixed=given.fixed_strings,
        ignore_case=given.ignore_case,
        word=given.word_regexp,
        whole_line=given.line_regexp,
        invert=given.invert_match,
    )


def _layout(given: Namespace, several_files: bool) -> Layout:
    from keyfold.patterns.grep_output import Layout

    before, after = (
        given.context if n is None else n for n in (given.before_context, given.after_context)
    )
    if min(before or 0, after or 0) < 0:
        raise UsageError("The number of context lines can't be negative.")
    return Layout(
        names=several_files if given.names is None else given.names,
        numbers=given.line_number,
        only_matching=given.only_matching,
        context=None if (before, after) == (None, None) else (before or 0, after or 0),
        counts=given.count,
        names_only=given.files_with_matches,
    )


def _deliver(
    driver: Driver, pieces: Iterator[bytes], given: Namespace, writing: WriteOptions
) -> None:
    from keyfold.formats.escaping import for_terminal
    from keyfold.patterns import sinks

    if given.silent:
        next(pieces, None)
    elif given.output and given.output != "-":
        sinks.write_bytes(driver, pieces, given.output, writing.overwrite)
    else:
        for piece in map(for_terminal, pieces) if sys.stdout.isatty() else pieces:
            sys.stdout.buffer.write(piece)
            sys.stdout.buffer.flush()
            del piece  # or a long line would be held while the next is searched
