"""`--plot`, as a step of the job."""

from collections.abc import Callable, Iterator, Set
from contextlib import contextmanager
from functools import partial

import polars as pl

from keyfold.errors import missing_extra
from keyfold.patterns.lowering import SelfLowering
from keyfold.report.chart import Chart
from keyfold.report.plot_figure import STYLE, draw_chart
from keyfold.runtime.driver import Driver
from keyfold.runtime.stage import Frames
from keyfold.storage.commit import Outputs
from keyfold.types.views import View, keep

_START = rb"\x89PNG|<\?xml[^>]*>\s*<!DOCTYPE svg"


class Plot(SelfLowering):
    """Draws its input and passes it on, so the job runs once for the picture and the output."""

    name: str
    chart: Chart

    @property
    def uses(self) -> Set[View]:
        return {*self.chart.labels, *self.chart.values}

    def lower(self, driver: Driver, *inputs: Frames) -> Frames:
        with _new_picture(driver.outputs, self.name) as draw:
            stored = driver.store(*inputs)
            draw(pl.concat(keep(block.frame(), self.uses) for block in stored.blocks), self.chart)
        return stored.frames()


@contextmanager
def _new_picture(outputs: Outputs, name: str) -> Iterator[Callable[[pl.DataFrame, Chart], None]]:
    """A missing library or a wrong path shows before the job runs."""
    try:
        import matplotlib
    except ImportError:
        raise missing_extra("--plot needs Matplotlib", "plot") from None
    with outputs.new_report(name, "--plot", _START) as file, matplotlib.rc_context(STYLE):
        yield partial(draw_chart, file, name[-3:].lower())
