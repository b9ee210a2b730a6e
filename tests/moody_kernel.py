"""A user's kernel that misbehaves on demand, for the tests of sweep and tune."""

import os
import signal
import time
from pathlib import Path

from npusim.lang import Kernel


class Moody(Kernel):
    cycles: int = 100
    mood: str = "fine"
    label: str = ""
    folder: str = ""  # gets a line in `launches` for each launch; the mood "slow" waits for `go` there

    def inputs(self, given):
        return {}

    def outputs(self, inputs):
        return {}

    def launch(self, launch):
        print("a kernel may print")
        if self.folder:
            with Path(self.folder, "launches").open("a") as log:
                print(self.cycles, self.mood, os.getpid(), file=log)
        if self.mood == "dies":
            os.kill(os.getpid(), signal.SIGKILL)
        if self.mood == "exits":
            os._exit(0)
        if self.mood == "raises":
            raise ValueError(self.label)
        give_up = time.monotonic() + 60
        while self.mood == "slow" and not Path(self.folder, "go").exists() and time.monotonic() < give_up:
            time.sleep(0.02)
        launch.start(vector=self.program, groups=1)

    def program(self, core):
        core.scalar_work(cycles=self.cycles)
        if self.mood == "hangs":
            core.cross_wait(1)
