"""Runs a check, so that each test is reported and no failure is hidden."""
