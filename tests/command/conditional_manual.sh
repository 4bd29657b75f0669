#!/usr/bin/env bash
# Runs the examples of docs/conditional-computation.md.
exec bash "$(dirname "$0")/manual.sh" docs/conditional-computation.md
