"""A command that saves the label edits in the workspace's FiftyOne database, and ends."""

from studio.explorer.session import EXPLORER

if __name__ == "__main__":
    EXPLORER.connect()
    EXPLORER.close()
