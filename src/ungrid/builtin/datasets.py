"""The published datasets, and the readers of those whose format cannot be mistaken."""

from ungrid.hookspecs import Entry, hookimpl

_CATALOGUE = "ungrid.datasets.catalogue:"
_TIME_IMM = "ungrid.datasets.time_imm:"

_REAL = "Run on real files"
_PART = "Run on real files, in part"
_DEMO = "Run on real demo files; charts and labs only on the documented format"
_FORMAT = "Run only on the documented format"

_DATASETS = (
    ("physionet2012", _CATALOGUE, "The first 48 hours of 12,000 ICU stays", _PART),
    ("human-activity", _CATALOGUE, "Positions of four tags on the body", _PART),
    ("ushcn", _CATALOGUE, "Four years at 1,114 US climate stations", _FORMAT),
    ("cesnet", _TIME_IMM, "Traffic of 11 network devices (Time-IMM)", _REAL),
    ("epa-air", _TIME_IMM, "Air quality in 8 US counties (Time-IMM)", _REAL),
    ("fnspid", _TIME_IMM, "Daily prices of 10 securities (Time-IMM)", _REAL),
    ("gdelt", _TIME_IMM, "8 streams of news events (Time-IMM)", _REAL),
    ("repohealth", _TIME_IMM, "Activity in 4 code repositories (Time-IMM)", _REAL),
    ("clustertrace", _TIME_IMM, "Load on 3 cluster machines (Time-IMM)", _REAL),
    ("studentlife", _TIME_IMM, "Phone sensing of 20 students (Time-IMM)", _REAL),
    ("cesnet-timeseries24", _CATALOGUE, "40 weeks of traffic at 1,000 addresses", _PART),
    ("pamap2", _CATALOGUE, "Motion and heart rate of 9 people", _FORMAT),
    ("aptc", _CATALOGUE, "Accelerations of a car on three pavements", _FORMAT),
    ("seabirds", _CATALOGUE, "GPS tracks of 108 birds, from your copy", _FORMAT),
    ("mimic-iii", _CATALOGUE, "Hospital admissions, from your copy", _DEMO),
    ("mimic-iv", _CATALOGUE, "ICU stays, from your copy", _DEMO),
    ("hurdat2", _CATALOGUE, "Tracks of north-east Pacific storms", _REAL),
    ("ettm1", _CATALOGUE, "A transformer's load, every 15 minutes", _REAL),
    ("weather", _CATALOGUE, "A year of weather in Jena, from your copy", _REAL),
)
_RECOGNISED = {
    "hurdat2": "HURDAT2 text files",
    "human-activity": "The Human Activity file",
    "cesnet-timeseries24": "CESNET-TimeSeries24 folders",
    "mimic-iii": "MIMIC-III folders",
    "mimic-iv": "MIMIC-IV folders",
}


def _constant(name: str) -> str:
    return name.upper().replace("-", "_")


@hookimpl
def ungrid_datasets() -> list[Entry]:
    return [
        Entry(name, module + _constant(name), f"{summary}. {tried}")
        for name, module, summary, tried in _DATASETS
    ]


@hookimpl
def ungrid_readers() -> list[Entry]:
    return [
        Entry(name, f"{_CATALOGUE}{_constant(name)}.recognise", summary)
        for name, summary in _RECOGNISED.items()
    ]
