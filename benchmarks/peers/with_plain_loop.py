"""with_plain_loop.py JOB INPUT [ARGUMENT]...: the seconds that an mrjob job's own functions take.

One process calls them, and groups their pairs in a dict. Nothing is encoded, copied or written.
"""

import gc
import runpy
import sys
import time
from collections import defaultdict

from mrjob.job import MRJob


def called(step, role, inputs):
    hook = step[role]
    for around in filter(None, [step[f"{role}_init"]]):
        yield from around() or ()
    for key, value in inputs:
        yield from hook(key, value) or ()
    for around in filter(None, [step[f"{role}_final"]]):
        yield from around() or ()


def frozen(key):
    return tuple(map(frozen, key)) if isinstance(key, list | tuple) else key


def grouped(pairs, sorts):
    groups = defaultdict(list)
    for key, value in pairs:
        try:
            groups[key].append(value)
        except TypeError:
            groups[frozen(key)].append(value)
    return ((key, iter(sorted(values) if sorts else values)) for key, values in groups.items())


script, source, *arguments = sys.argv[1:]
defined = runpy.run_path(script).values()
(kind,) = (each for each in defined if isinstance(each, type) and MRJob in each.__bases__)
job = kind(arguments)
gc.disable()  # keyfold's tasks rarely collect either
started = time.perf_counter()
with open(source, "rb") as file:
    read = job.input_protocol().read
    pairs = (read(line.rstrip(b"\r\n")) for line in file)
    for step in job.steps():
        if step.has_explicit_mapper:
            pairs = called(step, "mapper", pairs)
        for role in filter(step.__getitem__, ["combiner", "reducer"]):
            pairs = called(step, role, grouped(pairs, job.sort_values()))
    for _ in pairs:
        pass
print(time.perf_counter() - started)
