"""The rest of the BITS metrics, the normalised errors and pooled ISE."""

from ungrid.hookspecs import Entry, hookimpl

_RELATIVE = "ungrid.metrics.relative:"
_SHAPE = "ungrid.metrics.shape:"


@hookimpl
def ungrid_metrics() -> list[Entry]:
    return [
        Entry(
            "ise-pooled",
            "ungrid.metrics.pooled:POOLED_ISE",
            "ISE for sparse windows, which fill each other's gaps",
        ),
        Entry("rmse", "ungrid.metrics.point:RMSE", "The root of the mean squared error"),
        Entry("nmae", _RELATIVE + "NMAE", "MAE over the training standard deviation"),
        Entry("nrmse", _RELATIVE + "NRMSE", "RMSE over the training standard deviation"),
        Entry("mape", _RELATIVE + "MAPE", "Absolute error as a percentage of the truth"),
        Entry("smape", _RELATIVE + "SMAPE", "The same, of the mean size of truth and forecast"),
        Entry("msmape", _RELATIVE + "MSMAPE", "SMAPE with a floor under its divisor"),
        Entry("wape", _RELATIVE + "WAPE", "Total absolute error over total absolute truth"),
        Entry("pcc", _SHAPE + "PCC", "Pearson's correlation with the truth; higher is better"),
        Entry("r2", _SHAPE + "R2", "The share of variance explained; higher is better"),
        Entry("da", _SHAPE + "DA", "The share of steps in the right direction; higher is better"),
        Entry("dtw", "ungrid.metrics.warping:DTW", "The distance under dynamic time warping"),
        Entry("cpn", _SHAPE + "CPN", "The difference in the number of changes of direction"),
        Entry("ier", _SHAPE + "IER", "The forecast's entropy over the truth's; 1 is best"),
    ]
