//! Kubernetes' quantities, such as `5Gi`.

use k8s_openapi::apimachinery::pkg::api::resource::Quantity;

/// Rounded up, as Kubernetes does. What cannot be read is 0.
pub fn bytes(Quantity(text): &Quantity) -> u64 {
    let number = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let suffix = &text[number.len()..];
    let power = |letters: &str| letters.find(suffix.get(..1)?).map(|index| index as i32 + 1);
    let unit = match suffix {
        "" => Some(1.0),
        "m" => Some(0.001),
        _ if suffix.ends_with('i') => power("KMGTPE").map(|it| 1024_f64.powi(it)),
        _ => power("kMGTPE").map(|it| 1000_f64.powi(it)),
    };
    (number.parse().unwrap_or(0.0) * unit.unwrap_or(0.0)).ceil() as u64
}

/// In the largest binary unit that is exact.
pub fn of_bytes(bytes: u64) -> String {
    let power = (bytes.trailing_zeros() / 10).min(4);
    let unit = ["", "Ki", "Mi", "Gi", "Ti"][power as usize];
    format!("{}{unit}", bytes >> (10 * power))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_notation_is_read() {
        for (text, expected) in [
            ("5Gi", 5 << 30),
            ("1.5Ki", 1536),
            ("2G", 2_000_000_000),
            ("1500m", 2),
            ("12e3", 12_000),
            ("8Ei", 1 << 63),
            ("-1", 0),
            ("é", 0),
        ] {
            assert_eq!(bytes(&Quantity(text.into())), expected, "{text}");
        }
    }
}
