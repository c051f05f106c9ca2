"""How a model's failure is put to users."""

from collections.abc import Mapping

from ungrid.errors import UngridError


def describe_failure(error: BaseException) -> str:
    """A model's error as one message, with its type unless it was written for users."""
    return str(error) if isinstance(error, UngridError) else f"{type(error).__name__}: {error}"


def list_failures(failures: Mapping[str, str]) -> list[str]:
    """A sentence for each model or run that has no result."""
    return [f"{name} failed: {error}" for name, error in failures.items()]


def all_failed(failures: Mapping[str, str]) -> UngridError:
    """The error for a study in which no model has a result."""
    return UngridError(" ".join(list_failures(failures)))
