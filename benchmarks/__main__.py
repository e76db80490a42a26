from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import click

NAMES = [
    "collect",
    "importing",
    "workflows",
    "walks",
    "growth",
    "exploring",
    "asking",
    "shapes",
    "record",
    "watching",
    "removing",
    "versions",
]


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(NAMES))
@click.option("--scale", default=1.0, help="Multiplies every workload's size.")
def main(names, scale):
    """Run the named benchmarks, or all of them."""
    for name in names or NAMES:
        with TemporaryDirectory() as folder:
            import_module(f"benchmarks.{name}").run(Path(folder), scale)


main()
