"""Rules on which values a feature has: piles of one, new and lost ones, their form and spread."""

from __future__ import annotations

import dataclasses

import numpy as np

from tfx_dataview import words
from tfx_dataview.validation.digest import CODES, SHARES
from tfx_dataview.validation.findings import Blame, Finding
from tfx_dataview.validation.rules.judging import (
    finding,
    judged,
    rising,
    share_finding,
    span,
    trend,
)
from tfx_dataview.validation.series import (
    ALIEN,
    DISTANCE,
    RARE,
    SHARE,
    SIZE,
    Change,
    Scale,
    Series,
    angle,
    change_of,
)
from tfx_dataview.validation.tracks import COMMON, Role, Track

# A trait of text changes with the mix of its values. A change of form changes it in most of them.
_FORM = Scale(angle, 1, 1.2)
_TRAITS = {
    "digit": "with digits",
    "upper": "with capitals",
    "lower": "with small letters",
    "space": "with spaces",
    "mark": "with punctuation",
    "foreign": "with letters beyond ASCII",
    "garbled": "in a wrong encoding",
    "padded": "with blanks at an end",
}


def text_of(value: bytes) -> str:
    try:
        return words.label(value.decode())
    except UnicodeDecodeError:
        return words.label(words.NOT_UTF8)


def name_of_zero(track: Track) -> str:
    if track.feature.default:
        return f"the default, {words.label(track.feature.default)},"
    return "empty strings" if np.isnan(track.now["mean"]) else "zeros"


def pile_variances(track: Track) -> np.ndarray:
    """However a feature moves, it has been measured at least once for each value that it has."""
    if track.role is Role.CONSTANT and track.now["distinct"] == 1:
        return track.figures["rows"] * 0 + 1
    most = 1 / np.fmax.reduce(track.figures["distinct"][:-1])
    return np.fmax(np.fmin(track.variances, most), 1 / track.figures["rows"])


def zeros(track: Track) -> Finding | None:
    """Where a field has no presence, as in proto3, this is how a lost value looks."""
    shares = track.figures["zeros"]
    if not shares[-1] > 0:
        return None
    series = rising(shares, pile_variances(track))
    if shares[-1] == 1:
        # A label that is always 0 is near 98% zeros, and has nothing left to teach.
        series = series._replace(scale=Scale(angle, 0.01, 0.01))
    if not (change := judged(track, "zeros", series)):
        return None
    blame = Blame("among", ("" if np.isnan(track.now["mean"]) else 0.0,))
    return share_finding(track, "zeros", change, name_of_zero(track), shares, blame)


def stuck(track: Track) -> Finding | None:
    """A category that grows is a shift, unless it takes all."""
    figures, now = track.figures, track.now
    is_category = track.vocabulary and now["distinct"] <= CODES
    if not now["top"] > now["zeros"] or (now["top"] < 1 and is_category):
        return None
    shares = figures["top"]
    series = Series(shares, pile_variances(track), _FORM if now["top"] < 1 else SHARE)
    if not (change := judged(track, "stuck", series)):
        return None
    digest, value = track.digests[-1], now["commonest"]
    name = words.moment(value) if track.feature.type == "timestamp" else words.number(value, 7)
    if not track.feature.is_ordered:
        kept = digest.value(digest.listed[track.places[-1]])
        name, value = text_of(kept), kept.decode(errors="replace") if np.isnan(value) else value
    before = words.percent(np.fmax.reduce(shares[:-1], initial=0))
    share = "all of them" if now["top"] == 1 else words.percent(now["top"])
    text = f"{name} was at most {before} of the values in the baseline, and is {share} now"
    over = trend(track.names, "the commonest value", shares, True)
    return finding(track, "stuck", change, text, over, Blame("among", (value,)))


def new_values(track: Track) -> Finding | None:
    """Shares are of the rows and not of the values: a tag is one value in many, in every row."""
    if not track.vocabulary or track.role in (Role.TIME, Role.MOVING):
        return None
    rates, figures, past = track.vocabulary[0], track.figures, track.past
    periods = (rates[:-1] > 0).sum(axis=0)
    # Where lists are cut, only a value that is well above the cut is known to be new.
    counted = rates * (rates > 3 * np.fmax.reduce(figures["unlisted"][:-1]))
    is_new = (periods == 0) & (counted[-1] > 0)
    # Integers that come by the handful, or while the commonest goes, are counts and no codes.
    are_counts = is_new.sum() > 3 or not rates[-1, rates[past[-1]].argmax()]
    if not is_new.any() or (track.feature.is_ordered and are_counts):
        return None
    shares = (
        np.minimum(np.append(counted[:-1] @ (periods == 1), counted[-1] @ is_new), 1)
        + 0 * figures["rows"]
    )
    expected = shares.copy()
    if len(past) == 1:
        # One period shows a closed vocabulary only if even its rarest value is common.
        is_closed = rates[past[0], periods > 0].min() >= COMMON and (periods > 0).sum() <= 12
        shares[past[0]], expected[past[0]] = 0, 0 if is_closed else 0.5
    is_cut = np.fmax.reduce(figures["unlisted"][:-1]) > 0  # A large vocabulary always grows.
    # Where no value has ever come or gone, it matters little how the shares of the old ones move.
    is_settled = len(past) > 1 and np.isin(periods, (0, len(past))).all()
    variances = track.plain_variances if is_settled else track.variances
    change = judged(track, "new-values", Series(expected, variances, SHARE if is_cut else ALIEN))
    if track.role and "new-values" not in track.limits:
        # No model has learnt from a constant, such as a version. A weekday is no news at all.
        is_news = periods.max() == len(past) and (len(past) >= 7 or not track.feature.is_ordered)
        change = Change(1, 0) if is_news or (change and track.role is Role.TURNING) else None
    if not change or (is_cut and (other := form(track)) and other.fails):
        return None
    new = [
        track.label(column)
        for column in sorted(np.flatnonzero(is_new), key=lambda c: -rates[-1, c])
    ]
    having = " that have the feature" if track.now["missing"] else ""
    known = words.counted((periods > 0).sum(), "commonest value" if is_cut else "value")
    text = (
        f"{words.listed(list(map(text_of, new)))} in {words.percent(shares[-1])} of "
        f"examples{having} now, and not among the {known} of the baseline"
    )
    over = trend(track.names, "values that no other period has", shares, True)
    blame = Blame("among", tuple(value.decode(errors="replace") for value in new), by_name=True)
    return dataclasses.replace(
        finding(track, "new-values", change, text, over, blame), holds=shares[-1] > 0.5
    )


def lost_values(track: Track) -> Finding | None:
    if not track.vocabulary or track.role or track.now["unlisted"] or track.feature.is_ordered:
        return None
    rates = np.minimum(track.vocabulary[0], 1) + 0 * track.figures["rows"][:, None]
    least = rates[track.past].min(axis=0) * (rates[-1] == 0)
    lost = [
        column for column in np.argsort(-least, kind="stable").tolist() if least[column] >= COMMON
    ]
    if not lost or not (
        change := change_of(Series(rates[:, lost[0]], track.variances, RARE, -1), track.calendar)
    ):
        return None
    names = [text_of(track.label(column)) for column in lost]
    text = (
        f"{words.listed(names)} in no example now; {names[0]} was in "
        f"{span(rates[:, lost[0]], words.percent)} in the baseline"
    )
    return finding(
        track,
        "lost-values",
        change,
        text,
        trend(track.names, f"examples with {names[0]}", rates[:, lost[0]], True),
    )


def form(track: Track) -> Finding | None:
    """Columns that swap, another case, padding or a wrong encoding change what text is made of."""
    if track.feature.type not in ("string", "bytes") or track.role is Role.CONSTANT:
        return None
    figures, variances, found = track.figures, pile_variances(track), []
    is_text = track.feature.type == "string" and np.fmax.reduce(figures["garbled"][:-1]) < 0.5
    for trait, what in _TRAITS.items() if is_text else ():
        by, side = {"garbled": (ALIEN, 1), "foreign": (_FORM, 0), "padded": (SHARE, 1)}.get(
            trait, (_FORM, 0)
        )
        if trait == "foreign" and not figures[trait][-1]:
            by = RARE
        if change := change_of(Series(figures[trait], variances, by, side), track.calendar):
            found.append(
                (change.strength, share_finding(track, "format", change, what, figures[trait]))
            )
    if is_text and figures["garbled"][-1] > 0:
        # A wrong encoding spoils only text beyond ASCII, however little of that there is.
        exposed = np.maximum(figures["foreign"], figures["garbled"])
        exposed[exposed == 0] = np.nan
        spoilt = figures["garbled"] / exposed
        if change := change_of(Series(spoilt, variances / exposed, _FORM), track.calendar):
            what = "of the values beyond ASCII, those in a wrong encoding are"
            found.append((change.strength, share_finding(track, "format", change, what, spoilt)))
    if change := change_of(
        Series(figures["size"], variances, SIZE._replace(large=0.7, sure=1), 0), track.calendar
    ):
        sizes = 2 ** figures["size"] - 1
        before = span(sizes, "{:,.0f}".format)
        text = f"about {before} bytes long in the baseline, {sizes[-1]:,.0f} now"
        found.append(
            (
                change.strength,
                finding(track, "format", change, text, trend(track.names, "bytes", sizes)),
            )
        )
    return max(found, key=lambda each: each[0])[1] if found else None


def shifted(track: Track) -> Finding | None:
    if track.role and "shifted" not in track.limits:
        return None
    distances, chance = track.distances
    if track.vocabulary and (cut := np.fmax.reduce(track.figures["unlisted"])) > 0:
        # Which values just make a list that is cut, and which just miss it, is chance.
        cut *= track.now["rows"] / track.now["values"]
        distances = track.unlike(np.maximum(track.shares, 2 * cut))
    variances = np.maximum(track.variances, track.shared_variance * (track.feature.type == "float"))
    if not (change := _far(track, distances, chance, variances)):
        return None
    zeros = track.figures["zeros"]
    is_sparse = np.fmin.reduce(zeros[:-1]) > max(zeros[-1], 0.9) and track.now["distinct"] > 2
    is_open = not track.feature.is_ordered and track.now["distinct"] > CODES
    # What is nearly always 0, as rain is, comes in bursts. Users and products come and go.
    if (is_sparse and len(track.past) < 7) or (is_open and len(track.past) < 3):
        change = change if "shifted" in track.limits else change._replace(strength=0)
    if track.feature.is_ordered:
        medians = track.quantiles[:, len(SHARES) // 2]
        is_inside = np.fmin.reduce(medians[:-1]) <= medians[-1] <= np.fmax.reduce(medians[:-1])
        title, figures = ("mean", track.figures["mean"]) if is_inside else ("median", medians)
        return _shift(track, change, distances, title, figures)
    shares = track.shares
    column = np.abs(shares[-1] - shares[track.past].mean(axis=0)).argmax()
    return _shift(
        track,
        change,
        distances,
        f"share of {text_of(track.label(column))}",
        shares[:, column],
        True,
    )


def longer_or_shorter(track: Track) -> Finding | None:
    if np.isnan(track.lengths[:, 0]).all():
        return None
    distances = track.apart(np.nan_to_num(track.lengths, nan=1))
    change = _far(track, distances, 1.23, track.plain_variances)
    means = track.figures["values"] / track.figures["rows"]
    return change and _shift(track, change, distances, "mean list length", means)


def _far(
    track: Track, distances: np.ndarray, chance: float, variances: np.ndarray
) -> Change | None:
    """The first period has no distance, and is given the one that sampling would give it."""
    known = np.where(np.isnan(distances), chance * np.sqrt(variances), distances)
    return judged(track, "shifted", Series(known, variances / 4, DISTANCE), distances[-1])


def _shift(
    track: Track,
    change: Change,
    distances: np.ndarray,
    title: str,
    figures: np.ndarray,
    is_share: bool = False,
) -> Finding:
    write = words.percent if is_share else words.number
    text = f"{title} {span(figures, write)} in the baseline, {write(figures[-1])} now"
    text += f"; distance {distances[-1]:.2f}"
    if (usual := np.fmax.reduce(distances[:-1])) >= 0:
        text += f", where past periods had up to {usual:.2f}"
    found = finding(track, "shifted", change, text, trend(track.names, title, figures, is_share))
    return dataclasses.replace(
        found, score=float(distances[-1]), holds=change.step >= DISTANCE.sure
    )
