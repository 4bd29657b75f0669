#!/usr/bin/env bash
# Runs the examples of docs/quantization.md.
exec bash "$(dirname "$0")/manual.sh" docs/quantization.md
