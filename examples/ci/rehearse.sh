#!/bin/sh
# Rehearses a site file: every host is simulated, installed and validated. It needs no secret and no privilege,
# and cannot reach the site's BMCs or ledger. Usage: rehearse.sh [SITE_FILE]
set -eu
site=${1:-site.yaml}
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

rackwake check -f "$site" --json >"$work/site.json"
rackwake-lab --name "ci-$$" rehearse "$work/site.json" "$work/lab.yaml" -- \
    rackwake up -f "$site" -f "$work/lab.yaml"
