"""Under libfaketime 0.9.10, `time.sleep` fails with EINVAL if the monotonic clock is left true."""

import select
import time


def sleep(seconds):
    select.select([], [], [], seconds)


time.sleep = sleep
