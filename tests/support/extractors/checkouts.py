"""Git checkouts with schema files in them."""

import json
import subprocess


def git(root, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@acme.io"]
    subprocess.run(["git", "-C", root, *identity, *arguments], check=True, capture_output=True)


def new_checkout(root, remote="git@github.com:acme/shop.git"):
    root.mkdir(exist_ok=True)
    git(root, "init")
    if remote:
        git(root, "remote", "add", "origin", remote)
    return root


def write(file, content):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(content if isinstance(content, str) else json.dumps(content, indent=1))
    return file
