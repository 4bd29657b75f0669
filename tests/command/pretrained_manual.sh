#!/usr/bin/env bash
# Runs the examples of docs/pretrained-models.md.
exec bash "$(dirname "$0")/manual.sh" docs/pretrained-models.md
