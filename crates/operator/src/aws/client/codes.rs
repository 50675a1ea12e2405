//! AWS's error codes, by what happens next.

use efs_operator_planner::model::FaultKind;

const THROTTLED: &[&str] = &[
    "EC2ThrottledException",
    "RequestLimitExceeded",
    "RequestThrottled",
    "ThrottledException",
    "Throttling",
    "ThrottlingException",
    "TooManyRequests",
    "TooManyRequestsException",
];
const UNAVAILABLE: &[&str] = &[
    "DependencyTimeout",
    "IDPCommunicationError",
    "InsufficientThroughputCapacity",
    "InternalError",
    "InternalFailure",
    "InternalServerError",
    "OpenIdIdpCommunicationError",
    "RequestTimeout",
    "RequestTimeoutException",
    "ServerException",
    "ServerInternal",
    "ServiceFailure",
    "ServiceUnavailable",
    "ServiceUnavailableException",
    "Unavailable",
];
const DENIED: &[&str] = &[
    "AccessDenied",
    "AccessDeniedException",
    "NotAuthorized",
    "OptInRequired",
    "UnauthorizedOperation",
];
const CREDENTIALS: &[&str] = &[
    "AuthFailure",
    "ExpiredToken",
    "ExpiredTokenException",
    "IncompleteSignature",
    "InvalidClientTokenId",
    "InvalidSignatureException",
    "MissingAuthenticationToken",
    "MissingAuthenticationTokenException",
    "RequestExpired",
    "SignatureDoesNotMatch",
    "UnrecognizedClientException",
];
const OUTDATED: &[&str] = &[
    "AccessPointAlreadyExists",
    "AccessPointNotFound",
    "ConcurrentModification",
    "DeleteConflict",
    "DependencyViolation",
    "EntityAlreadyExists",
    "FileSystemAlreadyExists",
    "FileSystemInUse",
    "FileSystemNotFound",
    "IncorrectFileSystemLifeCycleState",
    "IncorrectMountTargetState",
    "InvalidGroup.Duplicate",
    "InvalidGroup.InUse",
    "InvalidGroup.NotFound",
    "InvalidPermission.Duplicate",
    "InvalidPermission.NotFound",
    "MountTargetConflict",
    "MountTargetNotFound",
    "NoSuchEntity",
    "ReplicationAlreadyExists",
    "ResourceInUseException",
    "ResourceNotFoundException",
    "SecurityGroupNotFound",
    "SubnetNotFound",
];

pub fn kind_of(code: &str) -> FaultKind {
    let tables = [
        (THROTTLED, FaultKind::Throttled),
        (UNAVAILABLE, FaultKind::Unavailable),
        (DENIED, FaultKind::Denied),
        (CREDENTIALS, FaultKind::Credentials),
        (OUTDATED, FaultKind::Outdated),
    ];
    match tables.iter().find(|(codes, _)| codes.contains(&code)) {
        Some((_, kind)) => *kind,
        None if code.contains("LimitExceeded") => FaultKind::Quota,
        None => FaultKind::Refused,
    }
}
