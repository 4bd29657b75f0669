#!/usr/bin/env bash
# Runs the examples of docs/training.md.
exec bash "$(dirname "$0")/manual.sh" docs/training.md
