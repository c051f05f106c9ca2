"""What each run asked for, by name, and what a folder's runs add up to."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from uuid import uuid4

from pydantic import TypeAdapter, ValidationError

from ungrid.errors import UngridError, unknown_name
from ungrid.evaluation.store.folder import Store

NOT_REACHED = "The run stopped before this task."


@dataclass
class ModelEntry:
    """One model on one task.

    Attributes:
        settings: A hash of what its name stood for.
        jobs: A key for each seed. Those that the store lacks have not finished.
        error: Why one of them failed.
    """

    settings: str
    jobs: list[str]
    error: str | None = None


@dataclass
class TaskEntry:
    """One task on one dataset.

    Attributes:
        key: The task's entry in the store, or None if it could not be made.
        skipped: Why not.
        notes: How the source was read. Two sources may give the same data, and so the same key.
        counts: What was merged or left out on reading.
        domain: The field that its dataset belongs to, if the suite says.
        refused: Why each model that cannot do this kind of task was not run.
    """

    name: str
    dataset: str
    key: str | None = None
    skipped: str | None = NOT_REACHED
    notes: list[str] = field(default_factory=list)
    counts: dict[str, int] = field(default_factory=dict)
    models: dict[str, ModelEntry] = field(default_factory=dict)
    domain: str | None = None
    refused: dict[str, str] = field(default_factory=dict)

    def start(self, key: str, notes: Iterable[str], counts: Mapping[str, int]) -> None:
        """Note that the task could be made."""
        self.key, self.skipped, self.notes = key, None, list(notes)
        self.counts = {name: int(count) for name, count in counts.items()}


def _new_id() -> str:
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S.%f}-{uuid4().hex[:8]}"


@dataclass
class Index:
    """One run of a suite, or one call of `evaluate`.

    Attributes:
        defined: A hash of the settings of each task in the suite, run or not; None for `evaluate`.
        reference: The model that relative errors are measured against.
        id: Sorts runs by when they started.
    """

    suite: str
    metrics: list[str]
    aggregation: str
    tasks: list[TaskEntry]
    summary: str = ""
    reference: str | None = None
    defined: dict[str, str] | None = None
    id: str = field(default_factory=_new_id)

    def save(self, store: Store) -> None:
        """Write it, or bring it up to date. No other run writes the same file."""
        store.write_json(f"runs/{self.id}.json", asdict(self))


def read_indexes(store: Store) -> list[Index]:
    """Every run of the folder, oldest first."""
    adapter, indexes = TypeAdapter(Index), []
    for path in sorted(store.path.glob("runs/[0-9]*.json")):
        try:
            indexes.append(adapter.validate_python(store.read_json(f"runs/{path.name}")))
        except ValidationError as error:
            raise UngridError(f"{path} is damaged. Delete it, and run again.") from error
    if not indexes:
        raise UngridError(f"{store.path} holds no run yet.")
    return indexes


def merge(indexes: list[Index], suite: str | None = None) -> Index:
    """One suite's runs as one; by default the suite that ran last.

    Models and tasks add up over runs. Where a name has changed its meaning, by other data or
    other settings, only what was run under its latest meaning is kept.
    """
    suite = indexes[-1].suite if suite is None else suite
    runs = [index for index in indexes if index.suite == suite]
    if not runs:
        raise unknown_name("suite", suite, dict.fromkeys(index.suite for index in indexes))
    defined = runs[-1].defined or {}
    tasks: dict[str, TaskEntry] = {}
    meaning: dict[str, str] = {}
    for run in runs:
        for task in run.tasks:
            if run.defined is not None:  # Separate calls of `evaluate` may reuse a name.
                meaning |= {name: model.settings for name, model in task.models.items()}
            if run.defined is None or run.defined.get(task.name) == defined.get(task.name):
                tasks[task.name] = _later(tasks.get(task.name), task)
    order = {name: place for place, name in enumerate(defined)}
    current = [
        replace(
            task,
            models={
                n: m for n, m in task.models.items() if m.settings == meaning.get(n, m.settings)
            },
        )
        for task in sorted(tasks.values(), key=lambda task: order.get(task.name, len(order)))
    ]
    return replace(runs[-1], tasks=current)


def _later(old: TaskEntry | None, new: TaskEntry) -> TaskEntry:
    if old is None or old.key is None:
        return new
    if new.key is None:
        if new.skipped == NOT_REACHED:
            return old
        note = f"The results of {old.name} are from before a run that skipped it: {new.skipped}"
        return replace(old, notes=list(dict.fromkeys([*old.notes, note])))
    if old.key != new.key:
        return new
    kept = {name: model for name, model in old.models.items() if name not in new.refused}
    return replace(new, models=kept | new.models, refused=old.refused | new.refused)
