"""The pretrained models."""

from ungrid.hookspecs import Entry, hookimpl

_MODELS = {
    "chronos": [
        ("chronos-bolt", "ChronosBolt", "Chronos-Bolt, zero-shot, in its small size"),
        ("chronos-bolt-tiny", "ChronosBoltTiny", "Chronos-Bolt with 9M parameters"),
        ("chronos-bolt-mini", "ChronosBoltMini", "Chronos-Bolt with 21M parameters"),
        ("chronos-bolt-small", "ChronosBolt", "Chronos-Bolt with 48M parameters"),
        ("chronos-bolt-base", "ChronosBoltBase", "Chronos-Bolt with 205M parameters"),
        ("chronos-2", "Chronos2", "Chronos-2, zero-shot (multivariate)"),
        ("chronos-t5", "ChronosT5", "The original Chronos, zero-shot (samples)"),
    ],
    "moirai": [
        ("moirai", "Moirai", "MOIRAI, zero-shot, in version 1.1 (patch_size, samples)"),
        ("moirai-1.0", "Moirai10", "MOIRAI 1.0"),
        ("moirai-1.1", "Moirai", "MOIRAI 1.1"),
        ("moirai-2.0", "Moirai2", "MOIRAI 2.0"),
    ],
    "moment": [
        ("moment", "Moment", "MOMENT, which also imputes; zero-shot, or fine-tuned (epochs)"),
    ],
}


@hookimpl
def ungrid_models() -> list[Entry]:
    return [
        Entry(name, f"ungrid.models.foundation.{extra}:{member}", summary, extra)
        for extra, models in _MODELS.items()
        for name, member, summary in models
    ]
