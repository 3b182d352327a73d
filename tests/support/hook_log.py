"""A hook that appends each message to a file."""

import json

LOG = {"name": "log", "command": "cat >>messages"}


def messages(site):
    path = site.directory / "messages"
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []
