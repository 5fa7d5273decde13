"""Races Karush against other solvers. docs/benchmarks.md gives the method and the data."""

import argparse

import apps_race
import closed_loop
import everyday_race
import footprint
import linear_race
import performance_profile
import qp_race
import small_race
import svm_race
import tuning


def main() -> None:
    parser = argparse.ArgumentParser(prog="benches/peers/run", description=__doc__)
    commands = parser.add_subparsers(required=True)
    modules = {
        "qp": qp_race,
        "apps": apps_race,
        "svm": svm_race,
        "linear": linear_race,
        "small": small_race,
        "everyday": everyday_race,
        "tune": tuning,
        "closed-loop": closed_loop,
        "footprint": footprint,
        "profile": performance_profile,
    }
    for name, module in modules.items():
        command = commands.add_parser(name, help=module.__doc__)
        if hasattr(module, "add_options"):
            module.add_options(command)
        command.set_defaults(run=module.run)
    options = parser.parse_args()
    options.run(options)


if __name__ == "__main__":
    main()
