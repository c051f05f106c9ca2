"""Suites: many datasets, tasks, models and seeds, from one file, resumed from one folder."""

from typing import TYPE_CHECKING

from ungrid.lazy import lazy_exports

if TYPE_CHECKING:
    from ungrid.studies.suites.results import SuiteResult
    from ungrid.studies.suites.runner import run_suite
    from ungrid.studies.suites.suite import Suite, load_suite

__all__ = ["Suite", "SuiteResult", "load_suite", "run_suite"]

__getattr__ = lazy_exports(
    __name__,
    {"Suite": "suite", "SuiteResult": "results", "load_suite": "suite", "run_suite": "runner"},
)
