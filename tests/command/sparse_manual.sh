#!/usr/bin/env bash
# Runs the examples of docs/sparse.md.
exec bash "$(dirname "$0")/manual.sh" docs/sparse.md
