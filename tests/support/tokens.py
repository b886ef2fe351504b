"""Any recorded ticks of the built-in game as the simulator's samples: unpadded, or in the arrays by slot."""

import numpy as np

from isoloom.datasets.corpora.simulator import Tokenizer
from isoloom.engine_bridge.iso.state import OUTCOMES
from isoloom.engine_bridge.iso.tokens.samples import SlotSamples, samples_at
from isoloom.pipeline.simulator.iso.deciding import Prediction
from support.arenas import default_engine


def recorded_batch(record, start, stop):
    return Tokenizer(default_engine()).batch(record, start, stop)


def recorded_samples(record, start, stop):
    return by_slot(Tokenizer(default_engine()).recorded(record, start, stop))


def by_slot(tables):
    return samples_at(SlotSamples().unpack(tables), np.flatnonzero(tables["steps"]["sample"]), 4)


def true_prediction(scene, strikes=None):
    outcomes = OUTCOMES.empty(len(scene.bodies.now))
    for name, values in scene.bodies.labels(*OUTCOMES.dtype.names).items():
        outcomes[name] = values
    return Prediction(scene, outcomes, scene.effects.now["label_impact"], strikes)
