"""`make soak`. Its name keeps it out of the ordinary tests."""

import os
import random
import time

from tests.e2e.faults import faults


def test_soak(world):
    seed = os.environ.get("SEED", str(int(time.time())))
    world.chance = random.Random(seed)
    end = time.monotonic() + 60 * float(os.environ.get("MINUTES", "30"))
    world.start(replicas=2)
    world.assert_recovers()
    while time.monotonic() < end:
        with world.changing():
            for fault in world.chance.choices(faults.ALL, k=3):
                print(f"seed {seed}: {fault.__name__}")
                fault(world)
        world.assert_recovers()
