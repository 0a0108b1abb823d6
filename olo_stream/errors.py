"""The failures that the product tells apart."""


class UserError(Exception):
    """Something the user can put right. The command prints the message and exits 2."""


class BadRecord(ValueError):
    """A record that cannot be used. The message is the reason on its dead letter."""


class BrokerError(Exception):
    """A broker call failed or timed out. The worker drops its clients and its memory, and restores."""
