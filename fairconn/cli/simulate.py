"""`fairconn-simulate`: write a simulated cohort whose truth is known."""

from pathlib import Path

from fairconn.cli.main import run_command
from fairconn.cli.parser import Parser
from fairconn.errors import OutputError
from fairconn.settings.simulation import Scans, Simulation
lazy from fairconn.simulation.cohort import simulate_cohort
lazy from fairconn.simulation.dataset import write_dataset


def main(argv: list[str] | None = None) -> int:
    """Run the command on these arguments, by default this process's, and give its exit code."""
    return run_command(lambda: _simulate(argv))


def _simulate(argv: list[str] | None) -> int:
    parser = Parser("fairconn-simulate", "Write a simulated cohort, with a planted signal and a planted gap.")
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="A new or empty folder.")
    for settings in (Simulation, Scans):
        parser.add_settings(settings, settings.title)
    values = parser.values(argv)
    folder = values["folder"]
    simulation = Simulation.from_values(values)
    scans = Scans.from_values(values)
    if folder.exists() and any(folder.iterdir()):
        raise OutputError(f"{folder} is not empty. Give a new folder.")

    # NumPy and the rest load only once the arguments are known to be good.
    write_dataset(folder, simulate_cohort(simulation), scans, simulation.seed)
    print(f"Simulated {simulation.people} people in {folder}.")
    return 0
