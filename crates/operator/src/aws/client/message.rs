//! Makes AWS's words fit for a condition: the same from try to try, short, and free of credentials.

use std::borrow::Cow;
use std::net::SocketAddr;

const LONGEST: usize = 600;
/// From any of these on, a message is about one request. A signing error goes on to quote the
/// session token.
const TAILS: &[&str] = &[
    "encoded authorization failure message",
    "the canonical string",
    "(service:",
    "request id",
    "request-id",
    "requestid",
];
const SHORTEST_SECRET: usize = 40;

pub fn stable(message: &str) -> String {
    rewrite(message, |word| match is_time(word) {
        true => "<time>".into(),
        false => steady_word(word),
    })
}

/// For the middle of a sentence. `None` if it says nothing.
pub fn clause(message: &str) -> Option<String> {
    Some(stable(message).trim_end_matches('.').to_owned()).filter(|text| !text.is_empty())
}

pub fn stable_with_times(message: &str) -> String {
    rewrite(message, steady_word)
}

fn rewrite(message: &str, replace: impl Fn(&str) -> Cow<'_, str>) -> String {
    let lower_case = message.to_ascii_lowercase();
    let tail = TAILS.iter().filter_map(|tail| lower_case.find(tail)).min();
    let words: Vec<String> = message[..tail.unwrap_or(message.len())]
        .split(|c: char| c.is_whitespace() || c.is_control())
        .filter(|word| !word.is_empty())
        .take(LONGEST)
        .map(|word| match word.trim_matches(|c| "\"'(),.;".contains(c)) {
            "" => word.to_owned(),
            bare => word.replacen(bare, &replace(bare), 1),
        })
        .collect();
    let text = words.join(" ");
    let text = text.trim_end_matches([' ', '(', ',', ';']);
    match text.char_indices().nth(LONGEST) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

fn steady_word(word: &str) -> Cow<'_, str> {
    if let Some((account, role_and_session)) = word.split_once(":assumed-role/") {
        let role = role_and_session.split('/').next().unwrap_or_default();
        format!("{account}:assumed-role/{role}").into()
    } else if word.parse::<SocketAddr>().is_ok() {
        "<address>".into()
    } else if !word.starts_with("arn:") && holds_secret(word) {
        "<hidden>".into()
    } else {
        word.into()
    }
}

/// `12:30:05` anywhere in the word, or a signature's `20261225T123005Z`.
fn is_time(word: &str) -> bool {
    let shape = word.replace(|c: char| c.is_ascii_digit(), "0");
    let clock = shape.starts_with("00:00:00") || shape.contains("T00:00:00");
    clock || shape.contains("00000000T000000Z")
}

/// An access key's id, a web identity token, or a long run of base64.
fn holds_secret(word: &str) -> bool {
    word.split(|c: char| !c.is_ascii_alphanumeric() && c != '+' && c != '/')
        .any(|run| {
            let is_mixed = run.contains(char::is_uppercase) && run.contains(char::is_lowercase);
            let is_random = is_mixed && run.contains(|c: char| c.is_ascii_digit());
            let is_marked = ["AKIA", "ASIA", "eyJ"]
                .iter()
                .any(|mark| run.starts_with(mark));
            (is_random && run.len() >= SHORTEST_SECRET && !run.starts_with("com/id/"))
                || (is_marked && run.len() >= 16)
        })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn what_changes_from_try_to_try_is_left_out() {
        let cases = [
            (
                "User: arn:aws:sts::123456789012:assumed-role/op/web-identity-1798 is not authorized",
                "User: arn:aws:sts::123456789012:assumed-role/op is not authorized",
            ),
            (
                "Not allowed. Encoded authorization failure message: x1Yz",
                "Not allowed.",
            ),
            (
                "Failed (Service: Ec2, Status Code: 403, Request ID: 4f)",
                "Failed",
            ),
            ("Failed, RequestId: 4f", "Failed"),
            (
                "Signature expired: 20261225T120000Z is before (2026-12-25T12:05:00Z)",
                "Signature expired: <time> is before (<time>)",
            ),
            ("reset by 127.0.0.1:40312.", "reset by <address>."),
            ("two\r\n  lines", "two lines"),
        ];
        for (message, expected) in cases {
            assert_eq!(stable(message), expected);
        }
    }

    #[test]
    fn names_are_kept() {
        let message = "The group 'sg-0123456789abcdef0', 10.0.0.0/16, 2600:1f18:10:20:30::/80, \
            arn:aws:kms:eu-west-1:123456789012:key/1234abcd-12ab-34cd-56ef-1234567890ab and \
            https://oidc.eks.eu-west-1.amazonaws.com/id/0123456789ABCDEF0123456789ABCDEF01";
        assert_eq!(stable(message), message);
        let cool_down = "Try again after 2026-12-26T12:00:00Z.";
        assert_eq!(stable_with_times(cool_down), cool_down);
    }

    #[test]
    fn credentials_are_hidden() {
        let key_id = format!("ASIA{}", "X".repeat(16));
        let secret = "aB3/".repeat(10);
        let message = format!("key={key_id} with '{secret}' or eyJhbGciOiJSUzI1NiJ9.e30.c2ln");
        assert_eq!(stable(&message), "<hidden> with '<hidden>' or <hidden>");
        let signing = "No match.\n\nThe Canonical String for this request should have been 'token'";
        assert_eq!(stable(signing), "No match.");
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn any_text_becomes_one_short_line(message in "(?s)(.{0,40}( |request id|İ)?){0,40}") {
            let steadied = stable(&message);
            prop_assert!(steadied.chars().count() <= LONGEST + 1);
            prop_assert!(!steadied.contains(char::is_control));
        }
    }
}
