"""Mappers, combiners and reducers that are written in Python.

A pair's way through a job, whose task steps are in `steps`:

    records, frames, chaining       a mapper's input: objects, or columns if it compiles
    json_mappers, text_times        what JSON Lines and times with an offset need of that input
    mapping                         runs the mapper
    pairs, collector                check what it yields, and take that in batches
    serialization, keys             copy values, and encode keys as bytes that sort
    groups, columnar                hold pairs as objects or columns, for the shuffle
    reducing                        runs a combiner or reducer: by `folding`, on `listed_groups`,
                                    or in Python
    output, tables, record_tables   make a table of the result

Around that:

    job, jobfile, transforms, batch_functions, functions    what users give us
    shipping, unsendable, worker_cache                      getting it to the tasks
    trial, attempts, groupings, diagnosis                   the combiner check
    failures, advice                                        which line failed, on which record
"""
