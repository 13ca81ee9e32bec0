"""mrjob's interface on keyfold's stages.

job, step, protocol, tools   what a script imports, and `imports` serves under mrjob's names
runner                       launches a job: `plan` makes `phases` of its steps, and a flow of those
tasks                        runs a phase; `pairs` and `compiled` spare it JSON and Python
"""
