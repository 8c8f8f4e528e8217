"""Runs cases in a child process, so that a crash or a hang is a finding like any other."""
