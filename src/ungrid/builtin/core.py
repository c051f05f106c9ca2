"""The baselines, the weighted errors and the readers."""

from ungrid.hookspecs import Entry, hookimpl

_BASELINES = "ungrid.models.baselines:"
_POINT = "ungrid.metrics.point:"
_DIAGNOSTICS = "ungrid.metrics.diagnostics:"

BASELINES = (
    Entry("mean", _BASELINES + "Mean", "The channel's training mean"),
    Entry("context-mean", _BASELINES + "ContextMean", "The mean of the context"),
    Entry("locf", _BASELINES + "Locf", "The last observation, carried forward"),
    Entry("ewma", _BASELINES + "Ewma", "A mean that decays in real time (halflife)"),
    Entry("drift", _BASELINES + "Drift", "The line through the first and last observations"),
    Entry("seasonal-naive", _BASELINES + "SeasonalNaive", "The value one period earlier (period)"),
)
ALL_BASELINES = (
    *BASELINES,
    Entry("interpolate", _BASELINES + "Interpolate", "The line across a masked interval"),
)


@hookimpl
def ungrid_models() -> tuple[Entry, ...]:
    return ALL_BASELINES


@hookimpl
def ungrid_metrics() -> list[Entry]:
    return [
        Entry("ise", _POINT + "ISE", "Squared error over continuous time, by quadrature"),
        Entry("iae", _POINT + "IAE", "Absolute error over continuous time, by quadrature"),
        Entry("cse", _POINT + "CSE", "Squared error weighted by the inverse density of times"),
        Entry("cae", _POINT + "CAE", "Absolute error weighted by the inverse density of times"),
        Entry("gse", _POINT + "GSE", "Squared error under all windows' density of times"),
        Entry("mse", _POINT + "MSE", "Squared error, every observation alike"),
        Entry("mae", _POINT + "MAE", "Absolute error, every observation alike"),
        Entry("sampling-gap", _POINT + "SAMPLING_GAP", "MSE - GSE"),
        Entry("time-gap", _POINT + "TIME_GAP", "GSE - CSE"),
        Entry("relative-sampling-gap", _POINT + "RELATIVE_SAMPLING_GAP", "(MSE - GSE) / MSE"),
        Entry("relative-time-gap", _POINT + "RELATIVE_TIME_GAP", "(GSE - CSE) / GSE"),
        Entry("ess", _DIAGNOSTICS + "EFFECTIVE_SIZE", "The median window's effective size in CSE"),
        Entry("coverage", _DIAGNOSTICS + "COVERAGE", "1 - the longest stretch with no target"),
    ]


@hookimpl
def ungrid_readers() -> list[Entry]:
    return [
        Entry("physionet", "ungrid.io.physionet:read_physionet", "PhysioNet 2012 archives"),
        Entry("time-imm", "ungrid.io.time_imm:read_time_imm", "Time-IMM folders"),
    ]
