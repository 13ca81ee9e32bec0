"""mrjob's interface, translated into keyfold's plan and its runtime for Python functions.

job, step, protocol, tools   what a script imports, and `imports` serves under mrjob's names
runner                       launches a job: `plan` makes a node of each step, from its `phases`
tasks                        runs a phase in its folder: `hooks` hands its functions to `udf`
serialization, packed_pairs  shuffle without the protocol's lines; `lines` shuffles with them
"""

DRIVER_MODULE, WORKER_MODULE = f"{__name__}.runner", f"{__name__}.plan"
"""The modules that the main process and a worker need. Both load Polars."""
