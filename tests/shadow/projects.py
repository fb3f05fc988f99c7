"""Small dbt projects in git repositories of their own."""

import hashlib
import subprocess


def write(folder, files):
    for name, text in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return folder


def git(folder, *arguments):
    identity = ("-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false")
    return subprocess.run(
        ["git", *identity, *arguments], cwd=folder, check=True, capture_output=True, text=True
    ).stdout


def commit_all(folder):
    if not (folder / ".git").exists():
        git(folder, "init", "-b", "main")
    git(folder, "add", "-A")
    git(folder, "commit", "-m", "Save")


def settings(database, more=""):
    return {
        "dbt_project.yml": f"name: shop\nprofile: shop\n{more}",
        "profiles.yml": f"shop: {{target: dev, outputs: {{dev: {{type: duckdb, path: '{database}'}}}}}}\n",
    }


def every_byte(folder):
    """Of all the files under a folder, git's own too, except Upstream's state."""
    files = (path for path in folder.rglob("*") if path.is_file() and ".upstream" not in path.parts)
    return {path: hashlib.sha256(path.read_bytes()).hexdigest() for path in files}
