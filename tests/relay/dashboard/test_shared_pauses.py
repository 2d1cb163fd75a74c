"""Two people who pause one destination both leave their reason."""

from outbox.operations.explanations import notes


def test_a_second_pause_is_kept_and_shown_until_the_resume(app):
    app.enqueue("ship", "a")
    operations = app.operations
    assert operations.pause("ship", reason="their migration", by="ann")
    for _ in range(2):  # a double click, or a script that runs again
        assert not operations.pause("ship", reason="wrong prices", by="bob")
    assert [pause.by for pause in operations.pauses("ship")] == ["ann", "bob"]
    [note] = notes(operations.status())
    assert "by ann (their migration)" in note and "by bob (wrong prices)" in note

    assert operations.resume("ship", reason="both over")
    assert not operations.resume("ship", reason="both over")
    assert operations.pause("ship", reason="wrong prices", by="bob")
    assert [pause.by for pause in operations.current_pause("ship").requests] == ["bob"]


def test_the_commands_name_everyone_who_paused(app):
    app.enqueue("ship", "a")
    app.configure()
    app.operations.pause("ship", reason="their migration", by="ann")
    for command in ("pause", "resume"):
        said = app.cli(command, "ship", "--reason", "wrong prices", "--by", "bob").stdout
        assert "by ann (their migration)" in said and "by bob (wrong prices)" in said
