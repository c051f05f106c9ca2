"""A recovery study in the terminal."""

import pandas as pd
from rich.text import Text

from ungrid.evaluation.failures import list_failures
from ungrid.report.terminal import format_number, print_table, say
from ungrid.studies.recovery import Recovery


def print_recovery(recovery: Recovery) -> None:
    """The true risks, each estimator's error, and how often it gets the ranking right."""
    say(recovery.notes)
    risks = [(str(model), format_number(risk)) for model, risk in recovery.true_risk.items()]
    print_table(["model", "true risk"], risks)
    say(list_failures(recovery.failures), "red")
    _print_shares("Mean relative error against the true risk", recovery.errors, "min", ".1%")
    if len(risks) > 1:
        _print_shares("Resamples with the true winner", recovery.right_winner, "max", ".0%")
        _print_shares("Resamples with the whole true ranking", recovery.right_ranking, "max", ".0%")
    say([f"Alpha is the share of test times from one early cluster. {recovery.size}."], "dim")


def _print_shares(title: str, table: pd.DataFrame, best: str, pattern: str) -> None:
    say([title], "bold")
    rows: list[list[str | Text]] = [
        [
            f"{alpha:g}",
            *(
                Text(
                    "-" if pd.isna(share) else f"{share:{pattern}}",
                    "bold" if share == row.agg(best) else "",
                )
                for share in row
            ),
        ]
        for alpha, row in table.iterrows()
    ]
    print_table(["alpha", *(name.upper() for name in table.columns)], rows)
