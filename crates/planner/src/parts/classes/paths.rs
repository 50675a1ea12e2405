//! Which directories a class can give its claims. Each function takes its effective parameters.

use crate::model::facts::Tags;

const NAMESPACE: &str = "${.PVC.namespace}";

/// The pattern, if nothing that is unique to a volume is added to it.
fn reusable_pattern(parameters: &Tags) -> Option<&str> {
    let pattern = parameters.get("subPathPattern")?;
    let is_unique = parameters
        .get("ensureUniqueDirectory")
        .is_none_or(|it| it != "false");
    (!is_unique && !pattern.contains("${.PV.name}")).then_some(pattern)
}

/// Why claims in two namespaces can get the same files, with the cure.
pub fn sharing(parameters: &Tags) -> Option<(&'static str, &'static str)> {
    if parameters
        .get("reuseAccessPoint")
        .is_some_and(|it| it == "true")
    {
        return Some((
            "With reuseAccessPoint, claims of one name in different namespaces get the same files",
            "Unless that is meant, remove reuseAccessPoint",
        ));
    }
    // The namespace a-b with the claim c reads like a with b-c, so something that no namespace
    // holds must stand between the two.
    let marked = reusable_pattern(parameters)?
        .replace(NAMESPACE, "\0")
        .replace("${.PVC.name}", "\u{1}");
    let is_divider =
        |c: char| !(c.is_ascii_lowercase() || c.is_ascii_digit() || "-\0\u{1}".contains(c));
    let mut pieces = marked.split(is_divider);
    (!pieces.any(|piece| piece.contains('\0') && !piece.contains('\u{1}'))).then_some((
        "With this subPathPattern and ensureUniqueDirectory false, claims in different namespaces can get the same files",
        "Unless that is meant, give subPathPattern a level ${.PVC.namespace}",
    ))
}

pub fn can_be_root(parameters: &Tags) -> bool {
    let base = parameters.get("basePath").map_or("", String::as_str);
    reusable_pattern(parameters).is_some_and(|pattern| levels(base, pattern).is_empty())
}

/// The directory names of a volume's path, as the driver joins them.
pub fn levels<'a>(base: &'a str, leaf: &'a str) -> Vec<&'a str> {
    let mut levels = Vec::new();
    for level in base.split('/').chain(leaf.split('/')) {
        match level {
            "" | "." => {}
            ".." => drop(levels.pop()),
            _ => levels.push(level),
        }
    }
    levels
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::parts::classes::meaning::effective_parameters;

    #[test]
    fn a_path_is_shared_unless_the_namespace_or_the_volume_sets_it_apart() {
        for (base, pattern, unique, is_shared, is_root) in [
            ("/a", "${.PVC.name}", "false", true, false),
            ("/a", "${.PVC.name}", "true", false, false),
            ("/a", "${.PVC.namespace}-${.PVC.name}", "false", true, false),
            (
                "/a",
                "${.PVC.namespace}/${.PVC.name}",
                "false",
                false,
                false,
            ),
            (
                "/a",
                "${.PVC.name}_${.PVC.namespace}",
                "false",
                false,
                false,
            ),
            ("/a", "team-${.PVC.namespace}", "False", false, false),
            ("/", "${.PV.name}", "false", false, false),
            ("/a", "fixed", "false", true, false),
            ("/", "/", "false", true, true),
            ("/a", "..", "0", true, true),
            ("/", "", "false", true, true),
            ("/", "/", "true", false, false),
        ] {
            let written = [
                ("basePath", base),
                ("subPathPattern", pattern),
                ("ensureUniqueDirectory", unique),
            ];
            let parameters = effective_parameters(
                &written
                    .map(|(key, value)| (key.into(), value.into()))
                    .into(),
            );
            assert_eq!(
                (sharing(&parameters).is_some(), can_be_root(&parameters)),
                (is_shared, is_root),
                "{written:?}"
            );
        }
    }
}
