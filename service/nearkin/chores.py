"""Work on the side, which goes on through Redis's absences."""

import logging
import threading
import time
from collections.abc import Callable

from redis import RedisError

from nearkin.schema.errors import Problem

log = logging.getLogger(__name__)


def repeat(chore: Callable[[], object], seconds: float) -> None:
    def loop() -> None:
        while True:
            try:
                chore()
            except (RedisError, Problem, OSError) as error:
                log.warning("A chore was skipped", extra={"reason": str(error)})
            except Exception:
                log.exception("A chore failed")
            time.sleep(seconds)

    threading.Thread(target=loop, name="chore", daemon=True).start()
