"""Runs on generated input."""
