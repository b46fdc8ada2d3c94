"""Parsing and analysis of SQL text, in any dialect. Nothing here runs it."""

import sys

# Parsing takes some twenty frames for each level of brackets, and views nest as deep as jobs are long.
sys.setrecursionlimit(max(sys.getrecursionlimit(), 10_000))
