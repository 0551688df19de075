"""What can go wrong with a store."""


class StoreError(Exception):
    """A store cannot be used as asked. The message says why."""


class DamagedResultError(StoreError):
    """A result is not as it was committed. It no longer counts as done."""


class NoStoreError(StoreError):
    """There is nothing at a store's location."""
