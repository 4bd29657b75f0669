#!/usr/bin/env bash
# Runs the examples of docs/microcontrollers.md.
exec bash "$(dirname "$0")/manual.sh" docs/microcontrollers.md
