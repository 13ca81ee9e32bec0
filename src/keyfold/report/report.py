"""`--report`: one page, with no script and nothing to fetch."""

from collections import Counter
from collections.abc import Iterator, Sequence
from importlib import resources

from keyfold.errors import RecordError
from keyfold.report import svg
from keyfold.report.markup import Markup, table, tag
from keyfold.runtime.stats import StageStats, Stats, TaskSet
from keyfold.wording import counted, excerpt, in_units

_HEAD = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="generator" content="keyfold">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width"><title>keyfold run</title>
"""
START = rb'<!doctype html>\n.*content="keyfold"'

_HOTTEST = 5


def page(stats: Stats, bad_records: Sequence[RecordError]) -> str:
    style = Markup(resources.files(__package__).joinpath("report.css").read_text())
    body = [tag("h1", "keyfold run"), _totals(stats)]
    for number, stage in enumerate(stats.stages, 1):
        body += [tag("h2", f"Stage {number}: {stage.name}"), *_stage(stage, stats)]
    body += [tag("h2", "Timeline"), *svg.timeline(stats.timeline), tag("h2", "Counters")]
    counters = [(name, f"{value:,}") for name, value in sorted(stats.counters.items())]
    body.append(table(["Name", "Value"], counters) if counters else tag("p", "The job has none."))
    body += [tag("h2", "Bad records"), *_bad_records(stats.metrics["bad_records"], bad_records)]
    return f"{_HEAD}{tag('style', style)}\n{tag('body', *body)}</html>\n"


def _totals(stats: Stats) -> Markup:
    figures = stats.as_dict()
    totals = {
        "seconds": f"{figures['seconds']:,.2f}",
        "records read": f"{figures['records_read']:,}",
        "shuffled": in_units(figures["bytes_shuffled"]),
        "records written": f"{figures['records_written']:,}",
        "tasks run": f"{figures['tasks_run']:,}",
        "tasks reused": figures["tasks_reused"] and f"{figures['tasks_reused']:,}",
        "joined as": ", ".join(stats.joins),
    }
    shown = (tag("div", tag("b", text), tag("span", name)) for name, text in totals.items() if text)
    return tag("div", *shown, class_="totals")


def _stage(stage: StageStats, stats: Stats) -> Iterator[Markup]:
    mapping = [tasks for tasks in stats.passes if tasks.mapping is stage]
    reducing = next((tasks for tasks in stats.passes if tasks.reducing is stage), None)
    metrics = sum((tasks.metrics for tasks in mapping), Counter[str]())
    inputs = tag("div", *(_input(tasks, stats) for tasks in mapping), class_="inputs")
    flow = [inputs, _step("map", counted(stage.map_tasks, "task"))]
    if not reducing:
        if stage is stats.stages[-1]:
            size = stats.metrics["records_written bytes"] or metrics["records_left bytes"]
            flow += [_arrow(stats.metrics["records_written"], size), _box("output")]
        else:
            flow += [_edge(metrics, "records_left"), _box("kept for later")]
        yield tag("div", *flow, class_="flow")
        return
    if (saved := stage.records_mapped - stage.records_shuffled) > 0:
        share = f"saves {saved * 1000 // stage.records_mapped / 10}%"
        flow += [_edge(metrics, "records_mapped"), _step("combine", share)]
    flow.append(_arrow(stage.records_shuffled, stage.bytes_shuffled))
    flow.append(_step("shuffle, reduce", counted(stage.reduce_tasks, "task")))
    flow.append(_edge(reducing.metrics, "records_reduced"))
    yield tag("div", *flow, class_="flow")
    partitions = tag("div", tag("h3", "Partitions"), *svg.sizes(reducing.splits))
    hot_keys = sum((tasks.hot_keys for tasks in mapping), Counter[str]())
    yield tag("div", partitions, _hottest(hot_keys, stage.records_mapped), class_="details")


def _input(tasks: TaskSet, stats: Stats) -> Markup:
    if tasks.reducing:
        name = f"stage {stats.stages.index(tasks.reducing) + 1}"
        edge = _edge(tasks.metrics, "records_reduced")
    else:
        records = tasks.metrics["records_read"] or tasks.metrics["records_kept"]
        name, edge = str(tasks.origin), _arrow(records, sum(tasks.splits))
    return tag("div", _box(excerpt(name)), edge, class_="flow")


def _box(name: str) -> Markup:
    return tag("div", name, class_="box")


def _step(name: str, note: str) -> Markup:
    return tag("div", name, tag("small", note), class_="box work")


def _edge(metrics: Counter[str], name: str) -> Markup:
    return _arrow(metrics[name], metrics[f"{name} bytes"])


def _arrow(records: int, size: int) -> Markup:
    amounts = counted(records, "record"), in_units(size)
    return tag("div", *(tag("div", amount) for amount in amounts), class_="edge")


def _hottest(counts: Counter[str], total: int) -> Markup:
    rows = [(key, f"{n:,}", f"{n / total:.1%}") for key, n in counts.most_common(_HOTTEST) if n > 1]
    if not rows:
        return tag("div", tag("h3", "Hottest keys"), tag("small", "No key stands out."))
    note = tag("small", "As the mappers emitted them. Large inputs are sampled.")
    return tag("div", tag("h3", "Hottest keys"), table(["Key", "Records", "Share"], rows), note)


def _bad_records(count: int, examples: Sequence[RecordError]) -> Iterator[Markup]:
    if not count:
        yield tag("p", "There were none.")
        return
    note = f"{count:,} skipped. These are the first of some tasks; --rejects keeps them all."
    rows = [(e.place.label, e.problem, excerpt(e.place.record)) for e in examples if e.place]
    yield from (tag("p", note), table(["Place", "Reason", "Record"], rows))
