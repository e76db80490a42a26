"""Records two steps from Python. Run it in an empty folder."""

import statistics
from pathlib import Path

import provtrace


@provtrace.step
def simulate(count, slope=2.0):
    points = provtrace.current_step().output(Path("points.txt"))
    points.write_text(" ".join(str(slope * x) for x in range(count)))


simulate(10)

with provtrace.step("fit", parameters={"model": "linear"}) as step:
    ys = [float(y) for y in step.input(Path("points.txt")).read_text().split()]
    fit = statistics.linear_regression(range(len(ys)), ys)
    step.output(Path("fit.txt")).write_text(str(fit))
    step.results(slope=fit.slope)
