import re

import pytest

import file_cases


def assert_mentions(text, words):
    assert [word for word in words if word not in text] == [], text


@pytest.mark.parametrize("case", file_cases.READABLE, ids=str)
def test_every_command_reads(case, cli, tmp_path):
    path = case.build(tmp_path)
    head = cli("head", path, "--json", "-n", "all")
    assert sorted(row["id"][0] for row in head.lines) == case.ids
    stats = cli("stats", path, "--json")
    assert stats.datasets["data"]["num_examples"] == len(case.ids)
    assert stats.datasets["data"]["features"]["id"]["max"] == max(case.ids)
    verify = cli("verify", path)
    assert verify.out.startswith(f"OK: {len(case.ids):,} records")
    for result in (head, stats, verify):
        assert result.status == 0
        assert len(result.err.splitlines()) == bool(case.warning)
        assert_mentions(result.err, case.warning)


@pytest.mark.parametrize("case", file_cases.DAMAGED + file_cases.REFUSED, ids=str)
@pytest.mark.parametrize("command", [["stats"], ["head", "-n", "all"]], ids=["stats", "head"])
def test_bad_input_is_an_error(command, case, cli, tmp_path):
    result = cli(*command, case.build(tmp_path))
    assert result.status == 1
    assert_mentions(result.err, ["error: ", *case.error])
    assert "on_damage" not in result.err  # On the command line, it is --on-damage.


@pytest.mark.parametrize("case", file_cases.DAMAGED, ids=str)
def test_skipped_damage_is_reported(case, cli, tmp_path):
    path = case.build(tmp_path)
    head = cli("head", path, "--json", "-n", "all", "--on-damage", "skip")
    assert [row["id"][0] for row in head.lines] == case.ids
    stats = cli("stats", path, "--json", "--on-damage", "skip")
    assert stats.datasets["data"]["num_examples"] == len(case.ids)
    assert stats.lines[0]["attention"][0]["kind"] == "damaged"
    for result in (head, stats):
        assert result.status == 0
        assert_mentions(result.err, ["warning: ", *case.error])


@pytest.mark.parametrize("case", file_cases.DAMAGED, ids=str)
def test_verify_lists_damage(case, cli, tmp_path):
    result = cli("verify", case.build(tmp_path))
    *problems, totals = result.out.splitlines()
    assert result.status == 1
    assert_mentions(problems[0], case.error)
    assert re.fullmatch(rf"FAILED: .* in 1 of \d files?; {len(case.ids)} records read\.", totals)


@pytest.mark.parametrize("case", file_cases.REFUSED, ids=str)
def test_verify_refuses(case, cli, tmp_path):
    result = cli("verify", case.build(tmp_path))
    assert result.status == 1
    assert_mentions(result.out + result.err, case.error)


@pytest.mark.parametrize("compression", [None, "gzip", "zlib"])
def test_no_cut_passes(compression, cli, tmp_path):
    for data in file_cases.cuts(compression):
        (tmp_path / "cut").write_bytes(data)
        for command in (["verify"], ["stats", "--json"]):
            assert cli(*command, tmp_path / "cut").status == 1, len(data)
