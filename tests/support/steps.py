"""Runs the steps of our Beam transforms in a plain loop, since a pipeline takes long to start."""

import collections
import contextlib
import random

import apache_beam as beam


class Steps:
    """Stands for a pipeline, and for its collections. Groups come in an order of its own."""

    def __init__(self, elements=()):
        self.elements = list(elements)

    def __or__(self, step):
        step = getattr(step, "transform", step)  # It may have a label.
        if isinstance(step, beam.Create):
            return Steps(step.values)
        if isinstance(step, beam.Reshuffle):
            return self
        if isinstance(step, beam.ParDo):
            return Steps(out for each in self.elements for out in step.fn.process(each))
        if isinstance(step, beam.GroupByKey):
            groups = collections.defaultdict(list)
            for key, value in random.Random(0).sample(self.elements, len(self.elements)):
                groups[key].append(value)
            return Steps(groups.items())
        return step.expand(self)


def without_beam(executor):
    executor._make_beam_pipeline = lambda: contextlib.nullcontext(Steps())
    return executor
