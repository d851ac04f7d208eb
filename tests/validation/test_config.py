import pytest

import tfx_dataview as dv
from shop_days import day, every, statistics, with_faults


@pytest.fixture(scope="module")
def check():
    before = statistics(day(0) | {"scores[ctr]": [0.5, 0.7] * 300})
    now = statistics(with_faults(day(1), price=every(4, None), payment=every(10, "wallet")))
    return lambda config: dv.validate(now, before, config=config)


def failing(result):
    return {finding.feature for finding in result.failures}


def test_a_file_ignores_sets_thresholds_and_accepts(check, tmp_path):
    assert failing(check(None)) == {"price", "payment", "scores[ctr]"}
    path = tmp_path / "checks.toml"
    text = """ignore = ["scores[*]"]
    [features.price]
    thresholds = { more-missing = 0.3 }
    [features.payment]
    accept = ["new-values"]  # Wallets were launched.
    """
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    (accepted,) = check(path).findings
    assert (accepted.feature, accepted.fails) == ("payment", False)
    assert accepted.text.endswith("(accepted)")


def test_a_threshold_can_be_stricter_than_the_rule(check):
    result = check({"features": {"change": {"thresholds": {"shifted": 0.001}}}})
    (finding,) = (each for each in result.failures if each.feature == "change")
    assert finding.text.endswith("(the threshold is 0.001)")


def test_accepting_one_kind_hides_no_other(check):
    result = check({"features": {"price": {"accept": ["scale"]}}, "ignore": ["paymnet"]})
    assert failing(result) == {"price", "payment", "scores[ctr]"}
    typo, stale = (finding.text for finding in result.findings if finding.kind == "config")
    assert "did you mean payment?" in typo
    assert "accepts scale for price, which is not found" in stale


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ignore = price", "is not TOML.*line 1"),
        ('ignore = "price"', "must be a list"),
        ("ignored = []", "did you mean ignore"),
        ('[features.a.b]\naccept = ["scale"]', "dots needs quotes"),
        ('[features.a]\naccept = ["scales"]', "did you mean scale"),
        ("[features.a]\nthresholds = {zeros = 30}", "from 0 to 1"),
    ],
)
def test_a_slip_is_named(text, message, check, tmp_path):
    (tmp_path / "checks.toml").write_text(text)
    with pytest.raises(dv.DataViewError, match=f"checks.toml.*{message}"):
        check(tmp_path / "checks.toml")
