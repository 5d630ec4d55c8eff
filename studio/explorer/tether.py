"""Run a command until standard input closes, which it does however the parent process ends."""

import os
import subprocess
import sys
from threading import Thread


def main() -> None:
    child = subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL)

    def follow_parent() -> None:
        while os.read(0, 1):
            pass
        child.terminate()

    Thread(target=follow_parent, daemon=True).start()
    sys.exit(child.wait())


if __name__ == "__main__":
    main()
