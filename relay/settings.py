"""The [relay] table."""

from outbox.parsing import Duration, Table


class RelaySettings(Table, frozen=True):
    lease: Duration = Duration(15)
    poll: Duration = Duration(0.25)

    def __post_init__(self) -> None:
        if self.lease < 0.1:
            raise ValueError('lease must be "100ms" or more, so that it can be renewed in time')
        if self.poll < 0.005:
            raise ValueError('poll must be "5ms" or more')
