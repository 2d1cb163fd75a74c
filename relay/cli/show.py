"""`outbox show` prints one effect and its history."""

import typer

from outbox.operations import Operations
from relay.cli.support.app import command
from relay.cli.support.effect_output import explain_state, print_story
from relay.cli.support.filters import AnyDestination, AnyKey, EffectId, Filters
from relay.cli.support.options import CommonOptions


@command("Inspect")
def show(
    options: CommonOptions,
    destination: AnyDestination = None,
    key: AnyKey = None,
    id: EffectId = None,
) -> None:
    """Show one effect, its history, why it is in its state, and what would change that state."""
    if (key is None) == (id is None):
        raise typer.BadParameter("Give DESTINATION and KEY, or --id.")
    effect_id = Filters(id=id).of(None).id
    settings = options.settings()
    operations = Operations(settings)
    if effect_id:
        story = operations.story_by_id(effect_id)
    else:
        story = operations.story(destination or "", key or "")
    advice = None
    if story.effect.in_doubt and (raised := story.effect.status.raised):
        advice = operations.advice_on_exceptions(story.effect.destination).get(raised)
    print_story(story, explain_state(story, settings), options.as_json, advice)
