"""Draw Dolan and Moré's performance profiles of the QP races that have been run."""

from argparse import ArgumentParser, Namespace

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from qp_peers import PEERS
from qp_race import BACKENDS, results, times

PANELS = [("dense", 1e-6), ("mpc", 1e-9), ("maros-dense", 1e-6), ("maros", 1e-6)]
WIDEST_RATIO = 100


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("output", help="the picture's file, such as docs/profile.svg")


def run(options: Namespace) -> None:
    figure = Figure(figsize=(9, 6.4), layout="constrained")
    panels = figure.subplots(2, 2, sharex=True, sharey=True)
    for axes, (suite, eps) in zip(panels.flat, PANELS, strict=True):
        rows = [times(row) for row in results(suite, eps).rows.values()]
        for colour, solver in enumerate([*BACKENDS, *PEERS]):
            ratios = sorted(row[solver] / min(row.values()) for row in rows if solver in row)
            if ratios:
                shares = np.r_[0 : len(ratios) + 1, len(ratios)] / len(rows)
                ratios = [1, *ratios, max(ratios[-1], WIDEST_RATIO)]
                style = {"ls": "--" if solver in PEERS else "-", "lw": 1.2 + (solver == "auto")}
                axes.step(ratios, shares, f"C{colour}", where="post", label=solver, **style)
        title = f"{suite}: {len(rows)} problems at {eps:.0e}".replace("e-0", "e-")
        axes.set(title=title, xscale="log", xlim=(1, WIDEST_RATIO), ylim=(0, 1.02))
        axes.grid(alpha=0.3)
    figure.supxlabel("Time over the fastest solver's")
    figure.supylabel("Share of problems solved within it")
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=7)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "karush"}):
        figure.savefig(options.output, metadata={"Date": None})
