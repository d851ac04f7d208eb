"""Made-up Examples, SequenceExamples and ranking lists whose features come and go."""

from tfrecords import example, example_list, sequence_example

VALUES = {"i": [1, [2, 3], [], None], "f": [0.5, [1.5, 2.5]], "s": ["a", ["b", "c"]], "n": [None]}


def made_up(form, rng):
    """Runs of records that lack some names, or all, so that whole files lack them."""
    for _ in range(6):
        names, inner = (rng.sample(list(VALUES), rng.randrange(4)) for _ in range(2))

        def some(names):
            return {name: rng.choice(VALUES[name]) for name in names if rng.random() < 0.7}

        for _ in range(rng.randint(1, 6)):
            context = some(names) | {"w": rng.choice([0.5, 2.0])}
            context |= {"by": rng.choice(["x", "y", ["x", "y"]])} if rng.random() < 0.8 else {}
            count = rng.randrange(4)
            if form == "example":
                yield example(context)
            elif form == "sequence":
                lists = {name: rng.choices(VALUES[name], k=count) for name in some(inner)}
                yield sequence_example(context, lists)
            else:
                yield example_list(context, [some(inner) for _ in range(count)])
