from file_cases import flipped, framed
from tfrecords import example, frame, write_records

SIZE = len(framed([0]))


def damaged_folder(folder):
    (folder / "a").write_bytes(flipped(flipped(framed(range(5)), SIZE + 14), 3 * SIZE + 14))
    (folder / "b").write_bytes(b"id,name\n1,a\n")
    (folder / "c").write_bytes(framed(range(3)))
    (folder / "d").write_bytes(framed(range(3))[:-5])
    return folder


def test_lists_every_damaged_file_and_record(cli, tmp_path):
    result = cli("verify", damaged_folder(tmp_path))
    *problems, totals = result.out.replace(f"{tmp_path}/", "").splitlines()
    starts = ["b is a CSV file", "a, record 1:", "a, record 3:", "d, record 2:"]
    assert [line[: len(start)] for line, start in zip(problems, starts, strict=True)] == starts
    assert totals == "FAILED: 4 problems in 3 of 4 files; 8 records read."
    assert (result.status, result.err) == (1, "")


def test_can_stop_at_the_first_problem(cli, tmp_path):
    result = cli("verify", damaged_folder(tmp_path) / "[ad]", "--on-damage", "fail")
    assert result.status == 1
    assert [line.split(": ")[0] for line in result.out.splitlines()] == [f"{tmp_path}/a, record 1"]


def test_a_change_of_type_does_not_hide_later_damage(cli, tmp_path):
    write_records(tmp_path / "a", [example({"x": 1})])
    write_records(tmp_path / "b", [example({"x": 1.5}), example({"x": 2.5}), b"\x0a\x7f"])
    result = cli("verify", tmp_path)
    assert result.status == 1
    assert "b, record 0: the feature 'x' is float here, and int64 in" in result.out
    assert "b, record 2: the record does not decode" in result.out
    assert "2 problems in 1 of 2 files" in result.out


def test_says_when_only_checksums_were_checked(cli, days):
    result = cli("verify", days.path)
    assert (result.status, result.out) == (0, "OK: 3 records in 1 file, intact.\n")
    assert "only their checksums" in result.err


def test_decodes_with_a_descriptor(cli, days):
    result = cli("verify", days.path, *days.options)
    assert (result.status, result.out) == (0, "OK: 3 records in 1 file, intact and decoded.\n")
    write_records(days.path, [*days.messages, b"\x32\x7f", *days.messages])
    assert cli("verify", days.path).status == 0
    result = cli("verify", days.path, *days.options)
    assert result.status == 1
    assert result.out.startswith(f"{days.path}, record 3: the record does not decode")


def test_a_malformed_proto_is_reported_in_plain_words(cli, days):
    write_records(days.path, [*days.messages, b"\xff", b"\x32\x02\x0a\x7f", b"\x7a\x7f"])
    problems = cli("verify", days.path, *days.options).out.splitlines()[:-1]
    assert [line.partition("does not decode: ")[2] for line in problems] == [
        "it is cut short, or not a message.",
        "legs (field 6) is declared as flights.Leg but holds bytes that are no message.",
        "it is cut short, or not a message.",
    ]


def test_each_file_is_listed_where_no_record_is_whole(cli, tmp_path):
    for name in "ab":
        (tmp_path / name).write_bytes(frame(example({"x": 1}))[:-3])
    result = cli("verify", tmp_path)
    assert result.out.count("cut short") == 2
    assert "FAILED: 2 problems in 2 of 2 files" in result.out
