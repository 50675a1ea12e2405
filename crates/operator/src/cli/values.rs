//! Reads the flags' values as people write them. An error says what to write instead.

use std::net::SocketAddr;
use std::time::Duration;

use efs_operator_crd::DirectoryClaim;
use efs_operator_planner::iam::Arn;
use efs_operator_planner::model::facts::Tags;
use efs_operator_planner::model::{DriverIdentity, names};
use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp};

type Parsed<T = String> = Result<T, String>;

pub fn cluster_name(text: &str) -> Parsed {
    let text = text.trim();
    let in_arn = Arn::parse(text).and_then(|arn| arn.id_of("cluster"));
    let name = in_arn.unwrap_or(text);
    let valid = is_word(name, 100, |c| {
        c.is_ascii_alphanumeric() || "-_.".contains(c)
    });
    let cure = "write the cluster's name: up to 100 letters, digits, '-', '_' and '.'";
    require(valid, name, cure)
}

pub fn vpc_id(text: &str) -> Parsed {
    let id = text.trim();
    let digits = id.strip_prefix("vpc-").unwrap_or_default();
    let valid = digits.len() >= 8 && is_word(digits, 40, |c| matches!(c, '0'..='9' | 'a'..='f'));
    require(valid, id, "write an id such as vpc-0123456789abcdef0")
}

pub fn issuer(text: &str) -> Parsed {
    let text = text.trim();
    let place = text.strip_prefix("https://").unwrap_or(text);
    let place = place.trim_end_matches('/');
    let valid = !place.contains("://")
        && is_word(place, 247, |c| {
            c.is_ascii_alphanumeric() || "-._~/:%".contains(c)
        });
    let cure = "write an https address with no query, such as \
                https://oidc.eks.eu-west-1.amazonaws.com/id/EXAMPLE";
    require(valid, &format!("https://{place}"), cure)
}

pub fn namespace(text: &str) -> Parsed {
    let name = text.trim();
    let cure = "write a namespace's name: up to 63 lower-case letters, digits and '-'";
    require(is_dns_label(name, 63), name, cure)
}

pub fn service_account(text: &str) -> Parsed {
    let name = text.trim();
    let valid = name.len() <= 253 && name.split('.').all(|label| is_dns_label(label, 253));
    let cure = "write the account's name alone, in lower-case letters, digits, '-' and '.'";
    require(valid, name, cure)
}

pub fn identity(text: &str) -> Parsed<DriverIdentity> {
    match text.trim().to_lowercase().replace(['-', '_'], "").as_str() {
        "irsa" => Ok(DriverIdentity::Irsa),
        "podidentity" => Ok(DriverIdentity::PodIdentity),
        "none" => Ok(DriverIdentity::None),
        _ => Err("write irsa, pod-identity or none".to_owned()),
    }
}

pub fn role_arn(text: &str) -> Parsed {
    iam_arn(text, "role")
}

pub fn policy_arn(text: &str) -> Parsed {
    iam_arn(text, "policy")
}

fn iam_arn(text: &str, kind: &str) -> Parsed {
    let arn = text.trim();
    let valid = Arn::parse_iam(arn).is_some_and(|it| {
        let is_id = it.account.len() == 12 && it.account.chars().all(|c| c.is_ascii_digit());
        it.partition.starts_with("aws")
            && is_dns_label(it.partition, 32)
            && (is_id || (kind, it.account) == ("policy", "aws"))
            && it
                .id_of(kind)
                .is_some_and(|name| is_word(name, 640, fits_iam_path))
    });
    let cure = format!("write a whole ARN, such as arn:aws:iam::123456789012:{kind}/NAME");
    require(valid, arn, &cure)
}

pub fn role_path(text: &str) -> Parsed {
    let segments = text.trim().split('/').filter(|segment| !segment.is_empty());
    let path = segments.fold("/".to_owned(), |path, segment| path + segment + "/");
    let cure = "write a path such as /platform/: up to 512 letters, digits and _ + = , . @ - /";
    require(is_word(&path, 512, fits_iam_path), &path, cure)
}

/// IAM takes more, but `*`, `?` and `$` would be patterns in the policy that names the role.
fn fits_iam_path(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_+=,.@-/".contains(c)
}

pub fn tags(text: &str) -> Parsed<Tags> {
    let pairs = text.split(',').filter(|pair| !pair.trim().is_empty());
    pairs.map(tag).collect()
}

fn tag(pair: &str) -> Parsed<(String, String)> {
    let Some((key, value)) = pair.split_once('=') else {
        return Err(format!(
            "write {pair:?} as KEY=VALUE; a tag cannot hold a comma"
        ));
    };
    let (key, value) = (key.trim(), value.trim());
    let lower = key.to_lowercase();
    let is_reserved =
        lower.starts_with("aws:") || lower.starts_with(names::PREFIX) || lower == names::DRIVER_TAG;
    if is_reserved {
        return Err(format!(
            "choose another key than {key:?}: aws:*, efs-operator.io/* and \
             efs.csi.aws.com/cluster are reserved for AWS, the operator and the driver"
        ));
    }
    let fits = |c: char| c.is_alphanumeric() || " _.:/=+-@".contains(c);
    if !is_word(key, 127, fits) || !(value.is_empty() || is_word(value, 256, fits)) {
        return Err(format!(
            "AWS would refuse {pair:?}: write a key of 1 to 127 and a value of up to 256 letters, \
             digits, spaces and _ . : / = + - @"
        ));
    }
    Ok((key.to_owned(), value.to_owned()))
}

pub fn interval(text: &str) -> Parsed<Duration> {
    let text = text.trim();
    let seconds = text.parse().map(SignedDuration::from_secs);
    let interval = seconds.or_else(|_| text.parse::<SignedDuration>()).ok();
    let allowed = SignedDuration::from_secs(1)..=SignedDuration::from_hours(24);
    match interval.filter(|interval| allowed.contains(interval)) {
        Some(interval) => Ok(interval.unsigned_abs()),
        None => Err("write a time from 1s to 24h, such as 90s or 5m".to_owned()),
    }
}

pub fn address(text: &str) -> Parsed<SocketAddr> {
    let text = text.trim();
    let whole = match text.rsplit_once(':').unwrap_or(("", text)) {
        ("", port) => format!("0.0.0.0:{port}"),
        ("localhost", port) => format!("127.0.0.1:{port}"),
        _ => text.to_owned(),
    };
    let cure = "write an IP address and a port, such as 0.0.0.0:8080 or [::]:8080";
    whole.parse().map_err(|_| cure.to_owned())
}

pub fn claim_name(text: &str) -> Parsed {
    service_account(text).map_err(|_| {
        "write a claim's name alone, in lower-case letters, digits, '-' and '.': it stays in its namespace".to_owned()
    })
}

pub fn claim(text: &str) -> Parsed<DirectoryClaim> {
    let cure = "write NAMESPACE/CLAIM, such as team-a/data";
    let (first, second) = text.split_once('/').ok_or(cure)?;
    Ok(DirectoryClaim {
        namespace: namespace(first).map_err(|_| cure)?,
        name: claim_name(second).map_err(|_| cure)?,
    })
}

/// A time without a zone is in UTC, and a day stands for its end.
pub fn backup_time(text: &str) -> Parsed<Timestamp> {
    let text = text.trim();
    if text.eq_ignore_ascii_case("latest") {
        return Ok(Timestamp::MAX);
    }
    let end_of_day = if text.contains(':') {
        ""
    } else {
        "T23:59:59.999"
    };
    let time = text
        .parse()
        .or_else(|_| format!("{text}{end_of_day}Z").parse());
    time.map_err(|_| {
        "write latest, a day such as 2026-03-28, or a time such as 2026-03-28T14:00Z".to_owned()
    })
}

pub fn age(text: &str) -> Parsed<SignedDuration> {
    let span = text.trim().to_lowercase().parse::<Span>().ok();
    let age = span.and_then(|it| it.to_duration(SpanRelativeTo::days_are_24_hours()).ok());
    // 6m is minutes, and someone who means months would lose their files.
    let is_unclear = text
        .trim()
        .to_lowercase()
        .strip_suffix('m')
        .is_some_and(|it| it.trim().parse::<f64>().is_ok());
    (age.filter(|it| !it.is_negative() && !is_unclear)).ok_or_else(|| {
        "write an age in weeks, days, hours or minutes, such as 4w, 30d, 12h or 5min".to_owned()
    })
}

fn is_dns_label(text: &str, longest: usize) -> bool {
    text.trim_matches('-') == text
        && is_word(text, longest, |c| matches!(c, 'a'..='z' | '0'..='9' | '-'))
}

fn is_word(text: &str, longest: usize, fits: impl Fn(char) -> bool) -> bool {
    (1..=longest).contains(&text.chars().count()) && text.chars().all(fits)
}

fn require(valid: bool, value: &str, cure: &str) -> Parsed {
    valid
        .then(|| value.to_owned())
        .ok_or_else(|| cure.to_owned())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn ordinary_spellings_work() {
        assert_eq!(issuer("host/id/A/").unwrap(), "https://host/id/A");
        assert_eq!(issuer("https://host/id/A").unwrap(), "https://host/id/A");
        assert_eq!(role_path("team/efs").unwrap(), "/team/efs/");
        assert_eq!(role_path("").unwrap(), "/");
        assert_eq!(
            cluster_name("arn:aws:eks:r:1:cluster/demo").unwrap(),
            "demo"
        );
        assert_eq!(identity("PodIdentity"), Ok(DriverIdentity::PodIdentity));
        assert_eq!(interval("1m30s"), interval("90"));
        assert_eq!(address(":80").unwrap().to_string(), "0.0.0.0:80");
        assert_eq!(address("[::]:80").unwrap().to_string(), "[::]:80");
        let expected = [("a", "b=c"), ("team", "")].map(|(k, v)| (k.to_owned(), v.to_owned()));
        assert_eq!(tags("a=b=c, team=,").unwrap(), expected.into());
    }

    #[test]
    fn times_and_ages_are_read_as_people_write_them() {
        for (text, meant) in [
            ("2026-03-28", "2026-03-28T23:59:59.999Z"),
            ("2026-03-28 14:00", "2026-03-28T14:00:00Z"),
            ("2026-03-28T14:00:00+02:00", "2026-03-28T12:00:00Z"),
        ] {
            assert_eq!(backup_time(text).unwrap().to_string(), meant);
        }
        for (text, hours) in [
            ("30d", 720),
            (" 2 Weeks", 336),
            ("1d12h", 36),
            ("60min", 1),
            ("0s", 0),
        ] {
            assert_eq!(age(text), Ok(SignedDuration::from_hours(hours)), "{text}");
        }
        for bad in ["30", "6m", "6M", "6mo", "-1d", "", "99999999999d"] {
            assert!(
                age(bad).is_err() && backup_time(bad).is_err() && claim(bad).is_err(),
                "{bad}"
            );
        }
    }

    #[test]
    fn what_would_fail_later_is_refused() {
        for bad in ["team", "=x", "AWS:x=y", "efs-operator.io/cluster=x", "a=*"] {
            assert!(tags(bad).is_err(), "{bad}");
        }
        for bad in ["0", "-5s", "soon", "25h"] {
            assert!(interval(bad).is_err(), "{bad}");
        }
        assert!(issuer("http://host").is_err());
        assert!(role_path("/*/").is_err());
        assert!(role_arn("arn:aws:iam::123456789012:policy/x").is_err());
        assert!(service_account("kube-system/efs").is_err());
        assert!(vpc_id("subnet-01234567").is_err());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn what_is_accepted_reads_back_the_same(text in "(https://|vpc-|/| )?[a-f0-9/:.é -]{0,12}") {
            for parse in [cluster_name, vpc_id, issuer, namespace, service_account, role_path] {
                if let Ok(value) = parse(&text) {
                    prop_assert_eq!(parse(&value), Ok(value));
                }
            }
        }
    }
}
