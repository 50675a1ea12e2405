//! Mount options, as the driver and its mount helper read them.

pub const NEEDS_TLS: &str = "it needs TLS, and encryptInTransit is false";
/// Options of other file systems, which people carry over and NFS refuses.
const NOT_OF_NFS: [&str; 6] = [
    "uid",
    "gid",
    "dir_mode",
    "file_mode",
    "umask",
    "allow_other",
];

/// Each as its name and value. The driver lower-cases them, and one entry may hold several.
fn each_option(options: &[String]) -> impl DoubleEndedIterator<Item = (String, Option<String>)> {
    options
        .iter()
        .flat_map(|entry| entry.split(','))
        .map(|option| {
            let option = option.trim().to_ascii_lowercase();
            match option.split_once('=') {
                Some((name, value)) => (name.to_owned(), Some(value.to_owned())),
                None => (option, None),
            }
        })
}

pub fn has_option(options: &[String], name: &str) -> bool {
    each_option(options).any(|(it, _)| it == name)
}

/// The last of a name wins.
pub fn option_value(options: &[String], name: &str) -> Option<String> {
    each_option(options).rfind(|(it, _)| it == name)?.1
}

/// What a mount is apart from its options.
#[derive(Clone, Copy, Default)]
pub struct Setting<'a> {
    /// The one in its handle.
    pub access_point: Option<&'a str>,
    pub declines_tls: bool,
}

/// The options that make every mount fail, each with the reason.
pub fn refused(options: &[String], setting: Setting<'_>) -> Vec<(String, &'static str)> {
    let uses_tls = !setting.declines_tls || setting.access_point.is_some();
    let has = |name| has_option(options, name);
    let refusal = |(name, value): (String, Option<String>)| {
        let why = match (name.as_str(), value.as_deref()) {
            ("notls" | "port", _) if uses_tls => "the driver mounts with TLS",
            ("tls", _) if setting.declines_tls => "encryptInTransit is false",
            ("iam" | "accesspoint", _) if !uses_tls => NEEDS_TLS,
            ("accesspoint", named)
                if setting.access_point.is_some() && setting.access_point != named =>
            {
                "the volume's handle names another access point"
            }
            ("ocsp", _) if uses_tls && has("noocsp") => "noocsp is there too",
            ("awsprofile", _) if !has("iam") => "it needs the option iam",
            ("tlsport", port) if port.is_none_or(|it| it.parse::<u16>().is_err()) => {
                "it is no port"
            }
            ("crossaccount", _) => "the driver takes that only as an attribute",
            ("capath" | "azid", _) => "the mount helper does not take it",
            ("vers" | "nfsvers", Some("2" | "3")) => "EFS speaks only NFS 4.0 and 4.1",
            (name, _) if NOT_OF_NFS.contains(&name) => {
                "NFS has no such option; an access point sets the owner"
            }
            _ => return None,
        };
        Some((name, why))
    };
    each_option(options).filter_map(refusal).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_the_driver_or_its_helper_refuses_is_refused() {
        let (plain, through) = (None, Some("fsap-1"));
        for (options, access_point, declines_tls, expected) in [
            (
                "tls iam noresvport az=eu-west-1a nfsvers=4.1 awscredsuri=/x",
                through,
                false,
                "",
            ),
            ("NoTLS", through, false, "notls"),
            ("hard,notls port=2049", plain, false, "notls port"),
            ("notls port=2049", plain, true, ""),
            ("iam", through, true, ""),
            ("iam", plain, true, "iam"),
            ("tls", through, true, "tls"),
            ("accesspoint=fsap-1", through, false, ""),
            ("accesspoint=fsap-2", through, false, "accesspoint"),
            ("ocsp", plain, false, ""),
            ("ocsp noocsp", plain, false, "ocsp"),
            ("awsprofile=a", plain, false, "awsprofile"),
            ("awsprofile=a iam tlsport=2050", plain, false, ""),
            (
                "tlsport=a crossaccount capath=/",
                plain,
                false,
                "tlsport crossaccount capath",
            ),
            ("nfsvers=3 uid=1000", plain, false, "nfsvers uid"),
        ] {
            let written = Vec::from_iter(options.split(' ').map(str::to_owned));
            let found = refused(
                &written,
                Setting {
                    access_point,
                    declines_tls,
                },
            );
            let names = Vec::from_iter(found.into_iter().map(|(name, _)| name));
            assert_eq!(names.join(" "), expected, "{options}");
        }
    }

    #[test]
    fn the_last_of_a_repeated_option_wins() {
        let options = ["az=a,AZ=b".to_owned(), "hard".to_owned()];
        assert_eq!(option_value(&options, "az").as_deref(), Some("b"));
    }
}
