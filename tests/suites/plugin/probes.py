"""A plugin of models that leave a trace, wait, fail or die, in whichever process they run."""

import os
import signal
import time
from pathlib import Path

import numpy as np

import ungrid
from ungrid.models.baselines import Locf


class Probe(Locf):
    """The last value plus `shift`, plus seeded `noise`. Each fit adds a line to `log`."""

    def __init__(self, log=None, shift=0.0, noise=0.0, wait=None, fail=None, die=None, pause=0):
        self.log, self.shift, self.noise = log, shift, noise
        self.wait, self.fail, self.die, self.pause = wait, fail, die, pause

    def fit(self, training):
        self.seed = training.seed
        if self.log:
            with Path(self.log).open("a") as log:
                log.write(f"{self.shift} {self.seed} {len(training.train)} {os.getpid()}\n")
        if self.die and Path(self.die).exists():  # Once.
            Path(self.die).unlink()
            os.kill(os.getpid(), signal.SIGKILL)
        if self.fail is not None and self.fail in (self.seed, "always"):
            raise RuntimeError("out of luck")
        time.sleep(self.pause)
        while self.wait and Path(self.wait).exists():
            time.sleep(0.02)

    def predict(self, batch):
        print("chatter")
        point = super().predict(batch) + self.shift
        point += self.noise * np.random.default_rng(self.seed).normal(size=len(point))
        return ungrid.Prediction(point, point[:, None] + batch.levels - 0.5, batch.levels)


@ungrid.hookimpl
def ungrid_models():
    return [ungrid.Entry("probe", "probes:Probe")]
