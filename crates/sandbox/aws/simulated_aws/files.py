"""A folder stands for each file system and each recovery point, so that tests compare real files."""

import os
import shutil
import stat
from pathlib import Path

from .models import Json
from .world import World


def folder(world: World, key: str) -> Path:
    path = world.scratch() / key
    path.mkdir(exist_ok=True)
    return path


def mount(world: World, file_system_id: str, root_directory: Json) -> Path:
    """What a client of an access point sees. EFS makes its directory at the first mount."""
    path = folder(world, file_system_id) / str(root_directory["Path"]).lstrip("/")
    if not path.exists() and (creation := root_directory.get("CreationInfo")):
        path.mkdir(parents=True)
        _own(path, creation["OwnerUid"], creation["OwnerGid"])
        path.chmod(int(creation["Permissions"], 8))
    return path


def copy(source: Path, target: Path) -> None:
    """With owners, modes and times, and links as links."""
    found = source.lstat()
    if stat.S_ISDIR(found.st_mode):
        target.mkdir(parents=True, exist_ok=True)
        for entry in source.iterdir():
            copy(entry, target / entry.name)
    else:
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target, follow_symlinks=False)
    _own(target, found.st_uid, found.st_gid)
    shutil.copystat(source, target, follow_symlinks=False)


def replicate(world: World, source_id: str, replica_id: str) -> None:
    if world.has_files:
        shutil.rmtree(folder(world, replica_id))
        copy(folder(world, source_id), folder(world, replica_id))


def _own(path: Path, uid: int, gid: int) -> None:
    """Only root can give a file away. For anyone else, all files are their own."""
    if os.geteuid() == 0:
        os.chown(path, uid, gid, follow_symlinks=False)
