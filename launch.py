"""Start the studio: the same as `nadir serve`."""

import sys

from studio.cli.main import main

if __name__ == "__main__":
    main(["serve", *sys.argv[1:]])
