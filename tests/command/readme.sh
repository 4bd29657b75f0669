#!/usr/bin/env bash
# Runs the examples of the README.
exec bash "$(dirname "$0")/manual.sh" README.md
