"""The webhooks that are due, and when each is tried again."""

from dataclasses import dataclass

from nearkin.store.connection import Store, key, milliseconds

DELAYS_SECONDS = (5, 30, 120, 600, 3600, 4 * 3600, 12 * 3600)


@dataclass(frozen=True)
class Delivery:
    store: Store
    job_id: str
    tries: int
    """It counts this one."""

    def finish(self) -> None:
        self.store.redis.zrem(key("webhooks-due"), self.job_id)

    def retry_later(self) -> None:
        if self.tries > len(DELAYS_SECONDS):
            self.finish()
        else:
            self.store.run("webhook_delay", id=self.job_id, delay=milliseconds(DELAYS_SECONDS[self.tries - 1]))


def take_due_delivery(store: Store, lease_seconds: float) -> Delivery | None:
    """It comes due again after the lease, in case that this process dies."""
    taken = store.run("webhook_take", lease=milliseconds(lease_seconds))
    return Delivery(store, taken["id"], taken["tries"]) if taken else None
