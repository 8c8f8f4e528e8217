import pytest

from ascend_reports._same_bug import is_same_bug
from ascend_reports._stored_text import ReplayCommand

HALF = "dtype=float16"


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ({}, {"kind": "race"}, False),
        ({"variety": "nan"}, {"variety": "value"}, False),
        ({"variety": "nan"}, {"variety": None}, True),
        ({"argument": "out"}, {"argument": "lse"}, False),
        ({"trigger": [HALF]}, {"trigger": None}, True),
        ({"trigger": [HALF]}, {"trigger": [HALF, "N=0"]}, True),
        ({"trigger": [HALF]}, {"trigger": ["N=0"]}, False),
        ({"trigger": [HALF]}, {"trigger": []}, False),
        ({"trigger": []}, {"trigger": []}, True),
        ({"line": 3, "trigger": [HALF]}, {"line": 3, "trigger": ["N=0"]}, True),
        ({"line": 3}, {"line": 3, "kind": "race"}, False),
        ({"line": 3}, {}, False),
    ],
)
@pytest.mark.parametrize("across_edits", [False, True])
def test_a_bug_is_its_signature_and_its_trigger(finding, first, second, expected, across_edits):
    assert is_same_bug(finding(**first), finding(**second), across_edits=across_edits) == expected
    assert is_same_bug(finding(**second), finding(**first), across_edits=across_edits) == expected


def test_only_across_edits_is_a_line_known_by_its_text(finding):
    assert not is_same_bug(finding(line=3), finding(line=9))
    assert is_same_bug(finding(line=3), finding(line=9), across_edits=True)
    assert not is_same_bug(finding(line=3), finding(line=3, text="y = load(q)"), across_edits=True)


def test_a_replay_command_is_read_back_whole():
    command = ReplayCommand("my $out/it's.json", ["--impl", "a b.py:f"])
    assert ReplayCommand.parse(str(command)) == command


@pytest.mark.parametrize("text", [None, "", "two words", "an 'open quote"])
def test_other_text_is_no_replay_command(text):
    assert ReplayCommand.parse(text) is None
