"""What `init` makes of vectors, ids and lists, and the modules that it writes for them."""

import importlib
import random
import re

import numpy as np
import pytest
import tensorflow as tf

import projects
import shop
from tfrecords import example, example_list, sequence_example, write_records
from tfx_dataview.cli import main
from tfx_dataview.metrics.ndcg import ndcg_of_queries
from versions import versions


@pytest.fixture
def init(tmp_path, monkeypatch):
    """Write a project. The result imports one of its modules, as it is at that moment."""

    def module(name):
        projects.forget()
        monkeypatch.syspath_prepend(tmp_path / "new/modules")
        return importlib.import_module(name)

    def run(records, label, *flags, status=0):
        data = write_records(tmp_path / "data", records)
        arguments = ["init", str(tmp_path / "new"), "--data", data, "--label", label, *flags]
        assert main(arguments) == status
        return module

    yield run
    projects.forget()


def searches(count, seed=0):
    """Items 1 to 5 of 20 are the ones that get clicked. The logged order does not know that."""
    rng = random.Random(seed)
    for number in range(count):
        context = {"request_id": number + 1, "query": [rng.random() for _ in range(3)]}
        yield (
            context,
            [
                {
                    "item_id": item,
                    "price": rng.random(),
                    "clicked": int(rng.random() < (0.8 if item <= 5 else 0.05)),
                }
                for item in rng.sample(range(1, 21), rng.randint(1, 6))
            ],
        )


def as_ml4ir(context, items):
    return sequence_example(context, {name: [[each[name] for each in items]] for name in items[0]})


def test_it_says_what_each_field_becomes(init, capsys):
    rng = random.Random(0)
    fields = {
        "embedding": lambda n: [rng.random() for _ in range(4)] if n % 3 else None,
        "mostly_two": lambda n: [rng.random()] * (2 if n else 5),
        "history": lambda n: [rng.random()] * (1 + n % 4),
        "item_id": lambda n: rng.randrange(1, 200),
        "seen_ids": lambda n: [rng.randrange(1, 50) for _ in range(3)],
        "shop": lambda n: random.Random(n % 70).getrandbits(62),
        "request_id": lambda n: rng.getrandbits(40),
        "when": lambda n: 1_700_000_000 + rng.randrange(10**6),
        "y": lambda n: rng.random(),
    }

    init([example({name: make(n) for name, make in fields.items()}) for n in range(300)], "y")

    assert re.findall(r"(?m)^  (.*)", capsys.readouterr().out) == [
        "numbers history",
        "embeddings of item_id, seen_ids, shop",
        "vectors embedding (4), mostly_two (2)",
        "the hour and weekday of when",
        "request_id (an id that seldom recurs)",
    ]


def test_vectors_of_protos_stay_whole_and_give_their_dot_product(init, tmp_path):
    (version,) = versions("repeated float a = 1; repeated double b = 2; float y = 3;")
    rng = random.Random(0)
    records = [version.record(a=[rng.random(), 1], b=[2, n], y=rng.random()) for n in range(30)]
    path = version.arguments(tmp_path / "m.desc")["descriptor_set"]
    module = init(records, "y", "--descriptor-set", path, "--message", "M")
    asked = [{"a": [1, 2], "b": [3, 4]}, {"a": [1, 2, 3], "b": [5, 6]}, {}]

    decoder = module("record_decoder").create_decoder_func({})
    decoded = decoder.decode_record([version.record(**each) for each in asked])
    outputs = module("preprocessing").preprocessing_fn(decoded)

    nan = np.nan
    np.testing.assert_equal(outputs["vectors"].numpy(), [[1, 2, 3, 4], [nan, nan, 5, 6], [nan] * 4])
    np.testing.assert_equal(outputs["numbers"][:, -1].numpy(), [11, nan, nan])


def test_one_line_adds_a_feature_to_the_view_and_the_model(init, tmp_path):
    records = [example({"x": n % 7, "later": n % 5, "y": n % 2}) for n in range(30)]
    module = init(records, "y", "--exclude", "later")

    def numbers():
        decoded = module("record_decoder").create_decoder_func().decode_record(records[9:10])
        return set(decoded), module("preprocessing").preprocessing_fn(decoded)["numbers"].numpy()

    np.testing.assert_equal(numbers(), ({"x", "y"}, [[2]]))
    file = tmp_path / "new/modules/preprocessing.py"
    file.write_text(file.read_text().replace("NUMBERS = [\n", 'NUMBERS = [\n    "later",\n'))
    np.testing.assert_equal(numbers(), ({"x", "later", "y"}, [[4, 2]]))


def test_each_value_of_a_sequences_one_step_is_an_item(init, capsys):
    made = list(searches(40))
    other = {"words": [["a", "b"] * 4], "unset": [None], "none": []}
    records = [as_ml4ir(*each) + sequence_example({}, other) for each in made]

    decoder = init(records, "clicked")("record_decoder").create_decoder_func()

    assert "words (has other values than the label)" in capsys.readouterr().out
    request = sequence_example({"query": [1.0] * 3}, {"item_id": [[7, 8]]})
    rows = {k: v.to_list() for k, v in decoder.decode_record([*records, request]).items()}
    items = [(number, item) for number, (_, items) in enumerate(made) for item in items]
    assert rows["clicked"] == [[item["clicked"]] for _, item in items] + [[], []]
    assert rows["item_id"] == [[item["item_id"]] for _, item in items] + [[7], [8]]
    assert rows["record_index"] == [[number] for number, _ in items] + [[40], [40]]
    assert rows["query"][-2:] == [[1, 1, 1]] * 2
    with pytest.raises(tf.errors.InvalidArgumentError, match="price has fewer values"):
        decoder.decode_record([sequence_example({}, {"item_id": [[7, 8]], "price": [[1.0]]})])


@pytest.mark.parametrize(
    ("label", "length", "message"),
    [
        ("bought", 2, "needs a label for each item of a list"),
        ("grade", 2, "has classes, with no order"),
        ("clicked", 1, "no sampled record has two of items"),
    ],
)
def test_what_cannot_be_ranked_is_refused(init, capsys, label, length, message):
    records = [
        example_list({"bought": n % 2}, [{"clicked": n % 2, "grade": "ab"[n % 2]}] * length)
        for n in range(20)
    ]
    init(records, label, "--task", "ranking", status=1)
    assert message in capsys.readouterr().err


@pytest.fixture
def ranker(init):
    return init([example_list(*each) for each in searches(40)], "clicked", "--task", "ranking")


def test_the_rows_losses_add_up_to_what_each_list_lacks_of_ndcg(ranker, tmp_path):
    rng = np.random.default_rng(0)
    lists = np.repeat(np.arange(30), rng.integers(1, 15, 30))
    gains, scores = np.float32(rng.choice([0, 0, 1, 3], (2, len(lists))))

    lost = ranker("training").lost_ndcg({"list": 2 * lists, "gain": gains}, scores)

    (ndcg,) = ndcg_of_queries(lists, gains, scores, [10])
    assert np.bincount(lists, lost) == pytest.approx(np.where(ndcg > 0, 1 - ndcg, 0), abs=1e-5)
    shop.run_python(
        "-m", "ruff", "check", "--isolated", "--select=E,F", "--line-length=100", tmp_path
    )


def test_the_listwise_loss_sees_only_the_labelled_rows_of_the_same_list(ranker):
    probabilities = np.float32([0.1, 0.3, 0.9, 0.2, 0.2])
    batch = {"list": [0, 0, 0, 2, 2], "gain": np.float32([0, 1, 0, 1, 0])}
    batch["weight"] = np.float32([1, 1, 0, 1, 1])
    logits = np.log(probabilities / (1 - probabilities))

    losses = ranker("training").listwise_losses(batch, logits[None, :, None])

    assert losses[0].numpy() == pytest.approx(-np.log([1, 0.75, 1, 0.5, 1]), abs=1e-5)


def test_outliers_constants_and_absent_columns_give_small_finite_inputs(ranker):
    sample = np.float32(np.random.default_rng(0).normal(size=(2000, 4)) * [1, 0, np.nan, 1e30])
    sample[0, 0] = 3e38
    encode = ranker("training").Numbers("numbers", sample)

    inputs = encode(
        {"numbers": np.float32([[-1, 0, 0, 0], [1, 5, 5, -3e38], [np.nan] * 4])}
    ).numpy()

    assert np.abs(inputs).max() < 13 and not inputs[2].any()
    assert inputs[1, 0] - inputs[0, 0] == pytest.approx(2, abs=0.1)


@pytest.mark.slow
@pytest.mark.one_line("1.21")
def test_ml4irs_lists_learn_a_calibrated_order_from_ids(init, tmp_path, capfd):
    init([as_ml4ir(*each) for each in searches(600)], "clicked", "--task", "ranking")
    # As with data that is too large to hold, each round reads it again.
    file = tmp_path / "new/modules/training.py"
    text, edits = re.subn("ROUND_BATCHES = 20, 500", "ROUND_BATCHES = 6, 6", file.read_text())
    assert edits and file.write_text(text)

    assert projects.run(tmp_path / "new/run_local.py") is None

    printed = capfd.readouterr().out
    ours, logged = map(float, re.findall(r"(?m)^  (?:NDCG@10|the logged order's) +(\S+)", printed))
    assert "The model was pushed" in printed and ours > 0.9 > 0.8 > logged
    items = [*range(1, 21), 999]
    request = sequence_example({}, {"item_id": [items], "price": [[0.5] * len(items)]})
    answers = shop.predict(tmp_path / "new/output/local/serving", [b"", request])
    assert answers["record_index"] == [1] * len(items)
    assert shop.predict(tmp_path / "new/output/local/serving", [b""])["probability"] == []
    liked, others, (unknown,) = np.split(answers["probability"], [5, 20])
    assert liked.min() > max(others.max(), unknown)
    assert [liked.mean(), others.mean()] == pytest.approx([0.8, 0.05], abs=0.1)
