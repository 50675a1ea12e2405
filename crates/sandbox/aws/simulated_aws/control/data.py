"""Commands that reach the files, and stand for what AWS Backup does unasked."""

from .. import files
from ..backup import AUTOMATIC_VAULT, add_recovery_point, add_vault
from ..errors import ControlError
from ..front import Front
from ..models import Json
from ..resources import FileSystem
from ..world import DEFAULT_REGION, Region
from .registry import command

_DENIED = [
    "DeleteBackupVault",
    "DeleteRecoveryPoint",
    "StartCopyJob",
    "StartRestoreJob",
    "UpdateRecoveryPointLifecycle",
]


def located(front: Front, file_system_id: str) -> tuple[Region, FileSystem]:
    if found := front.world.locate(file_system_id):
        return found
    raise ControlError(f"there is no file system {file_system_id}")


@command
def folder(front: Front, file_system_id: str, access_point_id: str | None = None) -> Json:
    _, file_system = located(front, file_system_id)
    if access_point_id and access_point_id not in file_system.access_points:
        raise ControlError(f"{file_system_id} has no access point {access_point_id}")
    root = file_system.access_points[access_point_id].doc["RootDirectory"] if access_point_id else {"Path": "/"}
    return {"path": str(files.mount(front.world, file_system_id, root))}


@command
def automatic_backup(front: Front, file_system_id: str) -> Json:
    region, file_system = located(front, file_system_id)
    if file_system.backup != "ENABLED":
        raise ControlError(f"{file_system_id} does not have automatic backups")
    if AUTOMATIC_VAULT not in region.vaults:
        deny = {
            "Effect": "Deny",
            "Principal": {"AWS": "*"},
            "Action": [f"backup:{it}" for it in _DENIED],
            "Resource": "*",
        }
        add_vault(region, AUTOMATIC_VAULT).doc["Policy"] = {"Version": "2012-10-17", "Statement": [deny]}
    add_recovery_point(front.world, region, AUTOMATIC_VAULT, file_system, "COMPLETED")
    return {}


@command
def allow_automatic_restores(front: Front, region: str = DEFAULT_REGION) -> Json:
    vault = front.world.region(region).vaults.get(AUTOMATIC_VAULT)
    if not vault:
        raise ControlError("there has been no automatic backup")
    vault.doc["Policy"]["Statement"][0]["Action"].remove("backup:StartRestoreJob")
    return {}


@command
def fail_restore(front: Front) -> Json:
    front.world.restores_to_fail += 1
    return {}
