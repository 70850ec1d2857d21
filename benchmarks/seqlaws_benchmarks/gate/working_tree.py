"""A git working tree, uncommitted changes included, in a form that asv can build."""

import hashlib
import os
import shutil
import subprocess
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from seqlaws.errors import UsageError


def git(folder: Path, *arguments: str) -> str:
    """Without optional locks, git does not even refresh the index."""
    command = ["git", "--no-optional-locks", "-C", str(folder), *arguments]
    done = subprocess.run(command, capture_output=True, check=False)
    if done.returncode:
        raise UsageError(f"git {arguments[0]} failed in {folder}: {os.fsdecode(done.stderr)}")
    return os.fsdecode(done.stdout)


def _changed(root: Path, left_out: Collection[Path]) -> Iterator[Path]:
    """Each file that differs from HEAD: edited, added, deleted, or untracked and not ignored."""
    status = git(root, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all")
    for entry in filter(None, status.split("\0")):
        path = root / entry[3:]
        folders = [root / inner for inner in path.relative_to(root).parents[:-1]]
        if entry.startswith("??") and any(_is_generated(one, left_out) for one in folders):
            continue
        if (path / ".git").exists():  # a submodule, which may be at another commit, and dirty too
            listed = git(path, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
            yield from (path / name for name in filter(None, listed.split("\0")))
        else:
            yield path


def _is_generated(folder: Path, left_out: Collection[Path]) -> bool:
    return folder in left_out or folder.name == "__pycache__" or (folder / "pyvenv.cfg").exists()


class WorkingTree:
    """Stands in for asv's repository: it checks out HEAD, and lays the changes over that."""

    def __init__(self, repo: Any, root: Path, left_out: Collection[Path]) -> None:
        self._repo, self._root = repo, root
        self._head: str = repo.get_hash_from_name("HEAD")
        self._files = sorted(_changed(root, left_out))
        digest = hashlib.sha1(self._head.encode(), usedforsecurity=False)
        for file in self._files:
            content = hashlib.sha1(file.read_bytes()).hexdigest() if file.is_file() else None
            digest.update(ascii((file, content)).encode())
        self.name = digest.hexdigest() if self._files else self._head  # asv caches builds by it

    def checkout(self, path: str, name: str) -> None:
        self._repo.checkout(path, self._head)
        for file in self._files:
            copy = Path(path, file.relative_to(self._root))
            if copy.is_symlink() or copy.is_file():
                copy.unlink()
            elif copy.is_dir() and not file.is_dir():
                shutil.rmtree(copy)
            if file.is_symlink() or file.is_file():
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(file, copy, follow_symlinks=False)

    def get_decorated_hash(self, name: str, length: int) -> str:
        return "the working tree"
