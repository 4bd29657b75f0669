#!/usr/bin/env bash
# Runs the examples of docs/architecture.md.
exec bash "$(dirname "$0")/manual.sh" docs/architecture.md
