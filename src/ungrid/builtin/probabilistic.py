"""The scores of quantile forecasts, each under every time weighting."""

from ungrid.hookspecs import Entry, hookimpl

_SCORES = {
    "crps": "CRPS from deciles (a point forecast gets its absolute error)",
    "quantile-loss": "Pinball loss over the deciles",
    "interval-coverage": "The share of targets in the 80% interval",
}
_WEIGHTINGS = {
    "": "every observation alike",
    "-ise": "weighted as in ISE",
    "-cse": "weighted as in CSE",
    "-gse": "weighted as in GSE",
}


@hookimpl
def ungrid_metrics() -> list[Entry]:
    return [
        Entry(
            score + suffix,
            "ungrid.metrics.probabilistic:" + (score + suffix).upper().replace("-", "_"),
            f"{summary}, {weighting}",
        )
        for score, summary in _SCORES.items()
        for suffix, weighting in _WEIGHTINGS.items()
    ]
