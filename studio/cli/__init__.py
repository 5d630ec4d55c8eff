"""The `nadir` command. Each command imports what it uses, so that none waits for the others."""
