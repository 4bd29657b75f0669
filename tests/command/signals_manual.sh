#!/usr/bin/env bash
# Runs the examples of docs/signals.md.
exec bash "$(dirname "$0")/manual.sh" docs/signals.md
