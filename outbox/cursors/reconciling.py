"""`on_unsettled="reconcile"`: looks up the unknown effects of a cursor's earlier runs."""

from collections.abc import Iterable

from outbox.config.settings import Settings
from outbox.db.urls import own_url
from outbox.errors import SettingsError
from outbox.ledger import Ledger
from outbox.model.filters import Filter
from outbox.model.states import State
from outbox.store.cursors.effects import RunEffect


def settings_for(ledger: Ledger) -> Settings:
    """Return the settings in which `on_unsettled="reconcile"` finds the destinations' lookups.

    They are the box's own settings, or else those of outbox.toml.
    """
    try:
        settings = ledger.settings or Settings.load()
        named = own_url(settings.database).database, settings.schema
        if named != (ledger.database.url.database, ledger.layout.schema):
            raise SettingsError("The settings name another database or schema than the box has.")
    except SettingsError as error:
        raise SettingsError(
            'on_unsettled="reconcile" needs the settings of the destinations. Create the box with '
            f"Outbox(settings), or run where outbox.toml is. {error}"
        ) from None
    return settings


async def reconcile(settings: Settings, unsettled: Iterable[RunEffect], by: str) -> None:
    """Run `outbox reconcile` on each destination that has an unknown effect in `unsettled`."""
    # Lookups belong to destinations, so this is the one import of `relay` from below. It is made
    # here, so that applications which never reconcile don't load the destinations' libraries.
    from relay.reconciling import Reconciliation

    for name in sorted({made.destination for made in unsettled if made.state is State.UNKNOWN}):
        await Reconciliation(settings, Filter(name), by=by).run()
