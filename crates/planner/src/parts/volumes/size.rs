//! The size of a claim. Kubernetes requires one, and EFS ignores it.

use crate::model::facts::SizeLimit;

/// A small one spares the namespace's quota.
const USUAL: u64 = 1 << 30;

/// The usual size, or the nearest that the namespace's LimitRanges allow.
pub fn within(limits: &[SizeLimit]) -> u64 {
    let capped = limits.iter().filter_map(|it| it.max).fold(USUAL, u64::min);
    limits.iter().filter_map(|it| it.min).fold(capped, u64::max)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_size_fits_every_range() {
        let limit = |min, max| SizeLimit { min, max };
        for (limits, expected) in [
            (vec![], USUAL),
            (vec![limit(Some(1), Some(2 * USUAL))], USUAL),
            (vec![limit(None, Some(9)), limit(Some(1), Some(7))], 7),
            (
                vec![limit(Some(3 * USUAL), None), limit(Some(2 * USUAL), None)],
                3 * USUAL,
            ),
        ] {
            assert_eq!(within(&limits), expected, "{limits:?}");
        }
    }
}
