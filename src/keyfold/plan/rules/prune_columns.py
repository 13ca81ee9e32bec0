"""A scan takes only the columns that are needed, and a compiled mapper only those it looks at."""

from dataclasses import replace

from keyfold.plan.node import Node
from keyfold.plan.nodes import Scan
from keyfold.plan.python_nodes import MapReduce
from keyfold.plan.rules.scans import each_reader_of_a_scan, each_scan
from keyfold.types.views import Form


def prune_columns(plan: Node) -> Node:
    plan = each_reader_of_a_scan(plan, _with_narrow_records)
    return each_scan(plan, _narrow)


def _narrow(scan: Scan) -> Scan:
    return replace(scan, read=frozenset(v.column for v in scan.views if v.form != Form.RECORD))


def _with_narrow_records(job: Node, scan: Scan) -> Node:
    if not (isinstance(job, MapReduce) and job.reads is not None and scan.source.files):
        return job
    needed = job.reads | scan.source.demanding_columns()
    record = tuple(view for view in job.record if view.column in needed)
    narrow = replace(scan, views=frozenset(record))
    return replace(job, inputs=(narrow,), record=record, pruned=record != job.record)
