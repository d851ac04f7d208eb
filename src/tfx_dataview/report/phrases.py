"""Words for a summary's figures, the same in the terminal and on the page."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Sequence

from tfx_dataview.statistics.figures import Categories, DataSet, Level, Numbers, Path, Summary
from tfx_dataview.validation.findings import KINDS
from tfx_dataview.validation.verdict import Validation
from tfx_dataview.words import counted, label, moment, number, percent


def _span(seconds: float | None) -> str:
    for unit, size in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds and seconds >= 2 * size:
            return f"{number(seconds / size, 3)} {unit}"
    return "-" if seconds is None else f"{number(seconds, 3)} s"


def sizes(datasets: list[DataSet], features: int) -> str:
    """One line on how much data there is."""
    splits = [dataset for dataset in datasets if not dataset.is_slice]
    parts = [counted(features, "feature")]
    for split in splits:
        name = f"{label(split.name)}: " if len(splits) > 1 else ""
        records = f" from {counted(split.records, 'record')}" if split.records else ""
        sample = f" (a {percent(split.sample_rate)} sample)" if split.sample_rate else ""
        parts.append(f"{name}{counted(split.examples, 'example')}{records}{sample}")
    if len(splits) < len(datasets):
        parts.append(counted(len(datasets) - len(splits), "slice"))
    return " · ".join(parts)


def brief(summary: Summary, *, compact: bool = False) -> dict[str, str]:
    """The few figures that stand in a feature's row. `compact` writes 1.25B for a large one."""
    figures = {"missing": percent(summary.missing_share)}
    if named := summary.named:
        return figures | {"unique": f"{len(named):,}", "top": _shares(named, summary, 3)}
    if numbers := summary.numbers:
        figures |= _centre_and_spread(numbers, summary, _compact if compact else number)
        left_out = ("mean", "std dev") if summary.is_timestamp else ()  # Dates need the room.
        return {name: text for name, text in figures.items() if name not in left_out}
    if (categories := summary.categories) and summary.values:
        figures["unique"] = _unique(categories, summary)
        return figures | {"top": _top(categories, summary)}
    return figures | {"length": _length(summary.levels[0])} if summary.values else figures


def one_line(summary: Summary, width: int = 200) -> str:
    """A feature's range or its top values, with less detail where `width` is short."""
    figures, numbers = brief(summary), summary.numbers
    if not summary.values:
        return "no values"
    if named := summary.named:
        options = (_named_line(named, summary, n) for n in range(min(len(named), 40), 0, -1))
        return next(
            (line for line in options if len(line) <= width), _named_line(named, summary, 1)
        )
    if numbers:
        if numbers.min is None or numbers.max is None:
            return "all NaN" if numbers.nans >= summary.values else "has NaN"
        if figures["min"] == figures["max"] and not numbers.std_dev:
            return f"{figures['min']} or NaN" if numbers.nans else f"always {figures['min']}"
        mean = "" if numbers.mean is None or summary.is_timestamp else f", mean {figures['mean']}"
        span = f"{figures['min']} to {figures['max']}"
        return span + mean if len(span + mean) <= width else span
    if categories := summary.categories:
        if _is_binary(categories, summary):
            return figures["top"]
        unique = f"{figures['unique']} unique"
        lines = [f"{unique}: {_top(categories, summary, count)}" for count in (3, 2, 1)]
        return next((line for line in lines if len(line) <= width), lines[-1])
    return f"length {figures['length']}"


def nouns(path: Path, summary: Summary) -> list[str]:
    """Say what each level of a feature's lists counts, from "example" to "value"."""
    first = "step" if path[0] == "##SEQUENCE##" else "item"
    inner = [first, *("sub-" * depth + "item" for depth in range(1, len(summary.levels)))]
    return ["example", *inner[: len(summary.levels) - 1], "value"]


def length_title(names: list[str], depth: int) -> str:
    return "list length" if len(names) == 2 else f"{names[depth + 1]}s per {names[depth]}"


def _presence(summary: Summary, names: list[str]) -> dict[str, str]:
    """As in the feature's row, "missing" is of the level that lacks the most."""
    levels = summary.levels
    if items := summary.items:
        total = counted(items.present + items.missing, "item")
        missing_share = percent(items.missing_share)
        return {
            "present": counted(items.present, "item"),
            "missing": f"{items.missing:,} of {total} ({missing_share})",
        }
    worst = max(reversed(range(len(levels))), key=lambda depth: levels[depth].missing_share)

    def missing(depth: int) -> str:
        count, total = levels[depth].missing, levels[depth].present + levels[depth].missing
        if len(levels) == 1 or not count:
            return _part(count, total)
        return f"{count:,} of {counted(total, names[depth])} ({percent(count / total)})"

    present = levels[worst].present
    figures = {
        "present": f"{present:,}" if len(levels) == 1 else counted(present, names[worst]),
        "missing": missing(worst),
    }
    if others := [missing(d) for d, level in enumerate(levels) if level.missing and d != worst]:
        figures["also missing"] = ", ".join(others)
    for depth, level in enumerate(levels):
        if level.present and (level.min_length, level.max_length) != (1, 1):
            figures[length_title(names, depth)] = _length(level)
    return figures


def facts(path: Path, summary: Summary) -> dict[str, str]:
    """Every figure of a feature."""
    figures = {"type": summary.declared_type} | _presence(summary, nouns(path, summary))
    if summary.values != summary.levels[0].present:
        figures["values"] = f"{summary.values:,}"
    if named := summary.named:  # The mean of an enum's numbers says nothing.
        figures["unique"] = f"{len(named):,}"
    elif numbers := summary.numbers:
        figures |= _centre_and_spread(numbers, summary, number, digits=7)
        if numbers.distinct is not None:
            figures["unique"] = f"{numbers.distinct:,}"
        figures["zeros"] = _part(numbers.zeros, summary.values)
        if summary.type != "int":
            infinities = numbers.infinities
            figures["NaN"] = _part(numbers.nans, summary.values)
            figures["infinite"] = (
                "some" if infinities is None else _part(infinities, summary.values)
            )
    elif (categories := summary.categories) and summary.values:
        figures["unique"] = _unique(categories, summary)
        figures["mean bytes"] = number(categories.mean_bytes)
        if categories.invalid_utf8:
            figures["not UTF-8"] = _part(categories.invalid_utf8, summary.values)
    for name, extra in summary.extras.items():
        figures.setdefault(
            label(name), label(extra) if isinstance(extra, str) else number(extra, 7)
        )
    return figures


def _compact(value: float | None, digits: int) -> str:
    if value is None or not 1e7 <= abs(value) < 1e15 or digits > 7:
        return number(value, digits)
    thousands = int(math.log10(abs(value))) // 3
    return number(value / 1000**thousands, digits) + "MBT"[thousands - 2]


def _centre_and_spread(
    numbers: Numbers, summary: Summary, write: Callable[[float | None, int], str], digits: int = 4
) -> dict[str, str]:
    low, high = numbers.min, numbers.max
    if summary.is_timestamp:
        return {
            "mean": moment(numbers.mean),
            "std dev": _span(numbers.std_dev),
            "min": moment(low),
            "median": summary.mark + moment(numbers.median),
            "max": moment(high),
        }
    if low is not None and high is not None and low < high:
        # Latitudes and timestamps differ only in their later digits. But the last digits of a
        # large integer were lost when it was stored as a double.
        is_rounded = summary.type == "int" and max(-low, high) >= 2**53
        while digits < (15 if is_rounded else 17) and write(low, digits - 1) == write(
            high, digits - 1
        ):
            digits += 1
    return {
        "mean": write(numbers.mean, digits),
        "std dev": write(numbers.std_dev, min(digits, 7)),
        "min": write(low, digits),
        "median": summary.mark + write(numbers.median, digits),
        "max": write(high, digits),
    }


def _unique(categories: Categories, summary: Summary) -> str:
    # Bytes are not counted, and TFDV counts all that are not UTF-8 as one value.
    if not categories.unique or (categories.unique == 1 and categories.invalid_utf8 > 1):
        return "-"
    return f"{summary.mark}{categories.unique:,}"


def _is_binary(categories: Categories, summary: Summary) -> bool:
    return summary.type == "bytes" or categories.invalid_utf8 >= summary.values


def _top(categories: Categories, summary: Summary, count: int = 3) -> str:
    if _is_binary(categories, summary):
        return f"binary, mean {number(categories.mean_bytes)} bytes"
    return _shares(categories.top, summary, count)


def _named_line(named: dict[str, float], summary: Summary, count: int) -> str:
    more = f" and {len(named) - count:,} more" if len(named) > count else ""
    return _shares(named, summary, count) + more


def _shares(counts: dict[str, float], summary: Summary, count: int) -> str:
    top = list(counts.items())[:count]
    shares = (f"{label(value)} {percent(n / summary.values, summary.mark)}" for value, n in top)
    return ", ".join(shares) or "-"


def _length(level: Level) -> str:
    if level.min_length == level.max_length or not level.present:
        return f"{level.min_length:,}"
    mean = number(level.values / level.present, 3)
    return f"{level.min_length:,} to {level.max_length:,}, mean {mean}"


def _part(count: int, total: int) -> str:
    return f"{count:,} ({percent(count / total)})" if count and total else f"{count:,}"


def examples_each(counts: Collection[float]) -> str:
    """The range of some periods' sizes."""
    least, most = min(counts), max(counts)
    return f"{least:,.0f} to " * bool(least < most) + counted(most, "example")


def tone(result: Validation) -> str:
    """How alarming a verdict looks. A first day of NaNs passes, and must not look all clear."""
    if not result.passed:
        return "high"
    return "medium" if any(KINDS[f.kind].severity != "low" for f in result.findings) else "calm"


def stops(results: Sequence[Validation]) -> str:
    """Say how many of some periods failed, and which dates they span."""
    first, last = results[0].data.name, results[-1].data.name
    dates = first if first == last else f"from {first} to {last}"
    stopped = sum(not result.passed for result in results)
    return f"{stopped:,} of {counted(len(results), 'day')} would have stopped, {dates}."
