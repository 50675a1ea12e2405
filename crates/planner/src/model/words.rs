//! Lists and commands as they read in a message.

use std::fmt::Display;

/// One word to a POSIX shell, whatever it holds.
pub use shell_words::quote as quoted;

const NAMED_AT_MOST: usize = 8;

/// "a, b and c".
pub fn list_all<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    let mut items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    match items.pop() {
        Some(last) if !items.is_empty() => format!("{} and {last}", items.join(", ")),
        last => last.unwrap_or_default(),
    }
}

/// The first few in order, then how many more: short, and the same however they were read.
pub fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    let mut items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    items.sort();
    items.dedup();
    if items.len() > NAMED_AT_MOST {
        let more = items.len() - NAMED_AT_MOST;
        items.truncate(NAMED_AT_MOST);
        items.push(format!("{more} more"));
    }
    list_all(items)
}

/// "1.5 GiB".
pub fn size(bytes: u64) -> String {
    let power = bytes.checked_ilog(1024).unwrap_or(0).clamp(1, 5);
    let unit = ["KiB", "MiB", "GiB", "TiB", "PiB"][power as usize - 1];
    format!("{:.1} {unit}", bytes as f64 / 1024_f64.powf(power.into()))
}

/// An access point's id lets whoever is admitted mount it, and Events have more readers than a status.
pub fn without_access_point_ids(text: &str) -> String {
    let mut pieces = text.split("fsap-");
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(start, |text, piece| {
        match piece.trim_start_matches(|c: char| c.is_ascii_hexdigit()) {
            rest if rest.len() == piece.len() => format!("{text}fsap-{rest}"),
            rest => format!("{text}fsap-…{rest}"),
        }
    })
}

/// Messages run together, up to a length that a status can hold and a person will read.
pub(crate) fn sentences<'a>(messages: impl IntoIterator<Item = &'a str>) -> String {
    const LIMIT: usize = 2000;
    let mut text = messages.into_iter().collect::<Vec<_>>().join(" ");
    if text.len() > LIMIT {
        text.truncate(text.floor_char_boundary(LIMIT - '…'.len_utf8()));
        text.push('…');
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_digits_of_an_access_point_are_hidden() {
        for (text, shown) in [
            ("tag fsap-0123abcd with a=b", "tag fsap-… with a=b"),
            (
                "fs-01::fsap-0a, arn:access-point/fsap-0b.",
                "fs-01::fsap-…, arn:access-point/fsap-….",
            ),
            ("write fs-ID::fsap-ID", "write fs-ID::fsap-ID"),
        ] {
            assert_eq!(without_access_point_ids(text), shown);
        }
    }
}
