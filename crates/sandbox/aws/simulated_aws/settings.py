"""What a test may tune."""

from dataclasses import dataclass, field

DURATIONS = {
    "create_file_system": 0.3,
    "update_file_system": 0.2,
    "delete_file_system": 0.2,
    "create_mount_target": 0.5,
    "delete_mount_target": 0.3,
    "release_interface": 0.3,
    "create_access_point": 0.2,
    "delete_access_point": 0.2,
    "backup_policy": 0.2,
    "create_replication": 0.3,
    "delete_replication": 0.3,
    "backup_job": 0.3,
    "restore_job": 0.3,
    "addon": 0.3,
    "new_visible": 0.2,
    "new_listed": 0.0,
    "deleted_visible": 0.2,
    "iam_propagation": 0.4,
    "tag_propagation": 0.0,
}

QUOTAS = {
    "file_systems": 1000,
    "access_points": 10_000,
    "mount_targets_per_vpc": 1400,
    "security_groups": 2500,
    "rules_per_group": 60,
    "roles": 1000,
    "oidc_providers": 100,
    "policies_per_role": 20,
    "trust_policy_size": 2048,
}


@dataclass
class Settings:
    durations: dict[str, float] = field(default_factory=DURATIONS.copy)
    variation: float = 0
    seed: int = 0
    latency: float = 0
    page_size: int = 2
    has_backup: bool = True
    replication_ends_at_replica: bool = False
    rate_limits: dict[str, float] = field(default_factory=dict)
    quotas: dict[str, int] = field(default_factory=QUOTAS.copy)
