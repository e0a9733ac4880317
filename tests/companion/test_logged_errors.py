import json

import pytest

from tests.companion.test_bad_notes import GOAL, note
from unitylab.data.game_errors import MOST_KINDS, GameErrors
from unitylab.unity.companion.reading import Companion, NoteReader
from unitylab.unity.log_errors import LogWatch
from unitylab.wire import notes

DEVELOPMENT = """\
IndexOutOfRangeException: Index {0} was outside the bounds of the array.
  at Unity.MLAgents.Actuators.ActionSegment`1[T].get_Item (System.Int32 index) [0x00009] in C:\\p\\Seg.cs:78
  at Racing.Car.OnActionReceived (Unity.MLAgents.Actuators.ActionBuffers a) [0x00012] in C:\\A B\\Car.cs:42
  at Unity.MLAgents.Agent.AgentStep () [0x00026] in <5a1f>:0

(Filename: C:/My Game/Car.cs Line: 42)

"""
RELEASE = """\
NullReferenceException: Object reference not set to an instance of an object
  at Car.CollectObservations (Unity.MLAgents.Sensors.VectorSensor sensor) [0x00000] in <9d0c>:0
"""
LOGGED = """\
No wheel found
UnityEngine.StackTraceUtility:ExtractStackTrace () (at /home/build/StackTrace.cs:37)
UnityEngine.Debug:{0} (object)
Car:Start () (at Assets/Scripts/Car.cs:7)

"""
MISCOUNT = "Fewer observations (3) made than vector observation size (8). The observations will be padded.\n"
CHATTER = "Mono path[0] = '/game/Managed'\nLoaded scene 'ExceptionHandling' (2 ms)\nUnloadTime: 0.6 ms\n\n"


def errors_of(tmp_path, *pieces):
    tmp_path.mkdir(exist_ok=True)
    log, errors = tmp_path / "Player.log", GameErrors()
    log.touch()
    watch = LogWatch(log, errors)
    for piece in pieces:
        with log.open("ab") as file:
            file.write(piece.encode())
        watch.look()
    return [(one.message[:14], one.place, one.count) for one in errors.all()]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_each_kind_is_counted_with_its_place(tmp_path, newline):
    pieces = [CHATTER, DEVELOPMENT.format(2), RELEASE * 3, LOGGED.format("Log"), LOGGED.format("LogError")]
    pieces += [DEVELOPMENT.format(13), MISCOUNT * 2, LOGGED.format("LogWarning")]
    assert errors_of(tmp_path, *(piece.replace("\n", newline) for piece in pieces)) == [
        ("IndexOutOfRang", "Racing.Car.OnActionReceived (Car.cs:42)", 2),
        ("NullReferenceE", "Car.CollectObservations", 3),
        ("No wheel found", "Car.Start (Car.cs:7)", 1),
        ("Fewer observat", "", 2),
    ]


def test_an_exception_that_the_game_caught_and_printed_is_no_error(tmp_path):
    printed = RELEASE + LOGGED.partition("\n")[2]
    found = [errors_of(tmp_path / way, printed.format(way)) for way in ("Log", "LogWarning", "LogError")]
    assert list(map(len, found)) == [0, 0, 1]


@pytest.mark.parametrize("has_log", [True, False])
def test_notes_add_the_errors_that_a_log_does_not_mark(has_log):
    engines = "Tag: goal is not defined.\nUnityEngine.GameObject:CompareTag (string)\nCar:OnTriggerEnter ()\n"
    companion, data = Companion(), note(1, described=GOAL)
    for message, _, trace in (text.partition("\n") for text in (engines, RELEASE)):
        body = json.dumps({"message": message, "trace": trace, "count": 2})
        data += notes.write_block(notes.ERROR, body.encode())
    reader = NoteReader(companion)
    reader.has_log = has_log
    reader.read("Car", [data])
    places = ["Car.OnTriggerEnter"] + ["Car.CollectObservations"] * (not has_log)
    assert [one.place for one in companion.errors.all()] == places


def test_a_flood_is_counted_whole(tmp_path):
    flood = DEVELOPMENT.format(1) * 8000 + "x" * 3_000_000 + "\n" + RELEASE
    assert [count for *_, count in errors_of(tmp_path, flood)] == [8000, 1]


def test_kinds_are_limited_and_none_goes_uncounted(tmp_path):
    found = errors_of(tmp_path, "".join(f"Exception: {'a' * size}\n" for size in range(1, 201)))
    assert len(found) == MOST_KINDS + 1 and sum(count for *_, count in found) == 200
