"""Runs `outbox relay` in a process that may have a wrong clock."""

import sys
import threading
import time

from relay.cli import main

if __name__ == "__main__":
    # Under libfaketime, time.sleep fails with EINVAL unless the monotonic clock is faked too.
    time.sleep = threading.Event().wait
    sys.argv[1:] = ["relay"]
    main()
