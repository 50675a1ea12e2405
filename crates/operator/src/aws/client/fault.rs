//! What an SDK error means. Codes decide, never statuses: a quota error is a 403 in EFS, and one
//! 429 means "tomorrow".

use std::error::Error;
use std::iter::successors;

use aws_credential_types::provider::error::CredentialsError;
use aws_sdk_sts::error::{ConnectorError, ProvideErrorMetadata, SdkError};
use aws_sdk_sts::operation::assume_role::AssumeRoleError;
use aws_sdk_sts::operation::assume_role_with_web_identity::AssumeRoleWithWebIdentityError;
use efs_operator_planner::model::{Fault, FaultKind};

use super::codes::kind_of;
use super::message::{stable, stable_with_times};

pub const UNREADABLE: &str = "the reply could not be read";
const NO_ANSWER: &str = "no answer in time";

type Cause<'a> = &'a (dyn Error + 'static);

/// As a policy would grant it.
pub fn action(service: &str, operation: &str) -> String {
    match service {
        "efs" => format!("elasticfilesystem:{operation}"),
        _ => format!("{service}:{operation}"),
    }
}

pub fn from_sdk<E>(service: &str, operation: &str, error: &SdkError<E>) -> Fault
where
    E: ProvideErrorMetadata + Error + 'static,
{
    let action = action(service, operation);
    if let Some(code) = error.code() {
        return from_reply(&action, code, error.message().unwrap_or_default());
    }
    let causes: Vec<Cause> = successors(Some(error as Cause), |&cause| cause.source()).collect();
    let credentials = causes
        .iter()
        .position(|cause| cause.is::<CredentialsError>());
    let (kind, message) = match (credentials, error) {
        (Some(first), _) => without_credentials(&causes[first..]),
        // The SDK's type for this is private.
        _ if root(&causes).starts_with("identity resolver timed out") => unfetched(NO_ANSWER),
        (_, SdkError::ConstructionFailure(_)) => (FaultKind::Refused, root(&causes)),
        (_, SdkError::DispatchFailure(failure)) if !failure.is_timeout() => (
            FaultKind::Unavailable,
            format!("AWS could not be reached: {}", root(&causes)),
        ),
        (_, SdkError::DispatchFailure(_) | SdkError::TimeoutError(_)) => {
            (FaultKind::Unavailable, NO_ANSWER.to_owned())
        }
        _ => (FaultKind::Unavailable, UNREADABLE.to_owned()),
    };
    let message = match profile_cure(&causes).filter(|_| kind == FaultKind::Credentials) {
        Some(cure) => format!("{}. {cure}", stable(&message).trim_end_matches('.')),
        None => stable(&message),
    };
    Fault::new(kind, &action, "", &message)
}

fn from_reply(action: &str, code: &str, message: &str) -> Fault {
    let says = |words| message.to_ascii_lowercase().contains(words);
    let operation = action.split_once(':').map_or(action, |(_, name)| name);
    let kind = match (operation, code) {
        // The cool-down. Its message says when it ends, and that does not change.
        ("UpdateFileSystem", "TooManyRequests") => {
            let message = stable_with_times(message);
            return Fault::new(FaultKind::Refused, action, code, &message);
        }
        ("AuthorizeSecurityGroupIngress", "InvalidGroup.NotFound") => FaultKind::Refused,
        // These are how a role or a provider that was made a moment ago is refused.
        ("CreatePodIdentityAssociation", "InvalidParameterException") if says("role") => {
            FaultKind::Outdated
        }
        (_, "MalformedPolicyDocument") if says("invalid principal") => FaultKind::Outdated,
        _ => kind_of(code),
    };
    let action = match kind {
        FaultKind::Denied => denied_action(message).unwrap_or(action),
        _ => action,
    };
    Fault::new(kind, action, &stable(code), &stable(message))
}

/// A call may be denied for an action other than its own, such as tagging what it creates.
fn denied_action(message: &str) -> Option<&str> {
    let (_, rest) = message.split_once("not authorized to perform")?;
    let word = rest.trim_start_matches(':').split_whitespace().next()?;
    let word = word.trim_end_matches(['.', ',']);
    (word.matches(':').count() == 1 && word.len() < 100).then_some(word)
}

/// `causes` begins with the credential provider's error.
fn without_credentials(causes: &[Cause]) -> (FaultKind, String) {
    let refusal = causes.iter().find_map(|cause| {
        let web_identity = cause.downcast_ref::<AssumeRoleWithWebIdentityError>();
        let chained = cause.downcast_ref::<AssumeRoleError>();
        (web_identity.map(|error| error.meta())).or(chained.map(|error| error.meta()))
    });
    let why = match (
        causes.first().and_then(|first| first.downcast_ref()),
        refusal,
    ) {
        (Some(CredentialsError::CredentialsNotLoaded(_)), _) => {
            return (
                FaultKind::Credentials,
                "no AWS credentials were found".to_owned(),
            );
        }
        (Some(CredentialsError::ProviderTimedOut(_)), _) => return unfetched(NO_ANSWER),
        (_, Some(refusal)) => match refusal.code().map(|code| (code, kind_of(code))) {
            None => return unfetched(UNREADABLE),
            Some((code, FaultKind::Throttled | FaultKind::Unavailable)) => return unfetched(code),
            Some((code, _)) => format!("{code}: {}", refusal.message().unwrap_or_default()),
        },
        _ if causes.iter().any(|cause| cause.is::<ConnectorError>()) => {
            return unfetched(&root(causes));
        }
        _ => root(causes),
    };
    (
        FaultKind::Credentials,
        format!("AWS credentials could not be had: {why}"),
    )
}

fn unfetched(why: &str) -> (FaultKind, String) {
    let message = format!("AWS credentials could not be fetched: {why}");
    (FaultKind::Unavailable, message)
}

/// What a person can do about a profile in `~/.aws/config` that gives no credentials. Most of these
/// errors have private types, so their words must tell.
fn profile_cure(causes: &[Cause]) -> Option<String> {
    let says = |words| causes.iter().any(|it| it.to_string().contains(words));
    let export = "run `eval \"$(aws configure export-credentials --format env)\"` first";
    if causes.iter().any(|cause| cause.is::<AssumeRoleError>()) {
        Some(format!(
            "If the profile has mfa_serial, only the AWS CLI can ask for the code: {export}"
        ))
    } else if says("external process") {
        Some(format!(
            "If the credential_process must ask you something, {export}"
        ))
    } else if says("Login token") || says("login/cache") {
        Some("Run `aws login`".to_owned())
    } else if says("SSO token") || says("Session token not found or invalid") {
        Some("Run `aws sso login`".to_owned())
    } else {
        None
    }
}

fn root(causes: &[Cause]) -> String {
    causes.last().map(ToString::to_string).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use std::io;

    use FaultKind::*;
    use aws_sdk_sts::error::ErrorMetadata;
    use aws_sdk_sts::operation::get_caller_identity::GetCallerIdentityError;

    use super::*;

    #[test]
    fn codes_are_classified_by_what_happens_next() {
        let cases = [
            ("DescribeFileSystems", "ThrottlingException", Throttled),
            ("DescribeSubnets", "RequestLimitExceeded", Throttled),
            ("DescribeFileSystems", "TooManyRequests", Throttled),
            ("UpdateFileSystem", "TooManyRequests", Refused),
            ("CreateFileSystem", "FileSystemLimitExceeded", Quota),
            ("CreateRole", "LimitExceeded", Quota),
            ("CreateFileSystem", "FileSystemAlreadyExists", Outdated),
            ("CreateMountTarget", "SecurityGroupNotFound", Outdated),
            ("CreateMountTarget", "NoFreeAddressesInSubnet", Refused),
            ("DeleteSecurityGroup", "DependencyViolation", Outdated),
            ("CreateTags", "InvalidGroup.NotFound", Outdated),
            (
                "AuthorizeSecurityGroupIngress",
                "InvalidGroup.NotFound",
                Refused,
            ),
            ("AttachRolePolicy", "NoSuchEntity", Outdated),
            ("PutFileSystemPolicy", "InvalidPolicyException", Refused),
            ("DeleteMountTarget", "DependencyTimeout", Unavailable),
            ("DescribeVpcs", "UnauthorizedOperation", Denied),
            ("DescribeVpcs", "RequestExpired", Credentials),
            ("GetRole", "SomethingNew", Refused),
        ];
        for (operation, code, kind) in cases {
            let fault = from_reply(&action("any", operation), code, "");
            assert_eq!(fault.kind, kind, "{operation} {code}");
        }
    }

    #[test]
    fn an_association_waits_only_for_its_role() {
        let kind = |message| {
            let action = "eks:CreatePodIdentityAssociation";
            from_reply(action, "InvalidParameterException", message).kind
        };
        assert_eq!(
            kind("Role provided in the request does not exist."),
            Outdated
        );
        assert_eq!(kind("The namespace is not valid."), Refused);
    }

    #[test]
    fn a_denial_names_the_action_that_was_denied() {
        let denied =
            |message| from_reply(&action("efs", "CreateFileSystem"), "AccessDenied", message);
        let hidden = "User: x is not authorized to perform: kms:CreateGrant on resource: y";
        assert_eq!(denied(hidden).action, "kms:CreateGrant");
        let vague = "You are not authorized to perform this operation.";
        assert_eq!(denied(vague).action, "elasticfilesystem:CreateFileSystem");
    }

    fn unsent(error: ConnectorError) -> Fault {
        let error = SdkError::<GetCallerIdentityError>::dispatch_failure(error);
        from_sdk("sts", "GetCallerIdentity", &error)
    }

    fn refused_connection() -> ConnectorError {
        ConnectorError::io(io::Error::from(io::ErrorKind::ConnectionRefused).into())
    }

    #[test]
    fn no_answer_is_unavailable() {
        assert_eq!(unsent(refused_connection()).kind, Unavailable);
        let late = unsent(ConnectorError::timeout("after 3.001s".into()));
        assert_eq!((late.kind, late.message.as_str()), (Unavailable, NO_ANSWER));
    }

    #[test]
    fn credentials_are_blamed_only_when_missing_or_refused() {
        let kind = |error: CredentialsError| unsent(ConnectorError::other(error.into(), None)).kind;
        let from_sts = |code| {
            let reply = ErrorMetadata::builder().code(code).build();
            CredentialsError::provider_error(AssumeRoleWithWebIdentityError::generic(reply))
        };
        assert_eq!(
            kind(CredentialsError::not_loaded(refused_connection())),
            Credentials
        );
        assert_eq!(
            kind(CredentialsError::invalid_configuration("bad")),
            Credentials
        );
        assert_eq!(kind(from_sts("AccessDenied")), Credentials);
        assert_eq!(kind(from_sts("Throttling")), Unavailable);
        assert_eq!(
            kind(CredentialsError::provider_error(refused_connection())),
            Unavailable
        );
    }
}
