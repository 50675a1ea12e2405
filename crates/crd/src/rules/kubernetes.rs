//! The forms of the names, labels and annotations of the objects that the operator creates.

use schemars::Schema;

use super::{each, has_entries, require, require_form, text};

/// Shorter than Kubernetes' own spelling, because a rule's cost grows with its regex.
const SUBDOMAIN: &str = r"[a-z0-9]+((-+|\.)[a-z0-9]+)*";
const LABEL_WORD: &str = "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?";

pub(crate) fn dns_label(schema: &mut Schema) {
    require_form(
        schema,
        63,
        "[a-z0-9]+(-+[a-z0-9]+)*",
        "write a name of lower-case letters, digits and '-', with a letter or digit at each end",
    );
}

pub(crate) fn subdomain(schema: &mut Schema) {
    require_form(
        schema,
        253,
        SUBDOMAIN,
        "write a name of lower-case letters, digits, '-' and '.', with a letter or digit at each end",
    );
}

pub(crate) fn labels(schema: &mut Schema) {
    keys(schema);
    each(|value| {
        require_form(
            value,
            63,
            &format!("|{LABEL_WORD}"),
            "write a label value of letters, digits, '-', '_' and '.', with a letter or digit at each end",
        );
    })(schema);
}

pub(crate) fn annotations(schema: &mut Schema) {
    keys(schema);
    require(
        schema,
        "!('storageclass.kubernetes.io/is-default-class' in self) \
         && !('storageclass.beta.kubernetes.io/is-default-class' in self)",
        "remove the is-default-class annotation, and write default: true on the class instead",
    );
    each(text(4096))(schema);
}

pub(crate) fn requirement(schema: &mut Schema) {
    require(
        schema,
        &format!(
            "(self.operator in ['In', 'NotIn']) == {}",
            has_entries("values")
        ),
        "write values with In or NotIn, and none with Exists or DoesNotExist",
    );
}

pub(crate) fn narrow_selector(schema: &mut Schema) {
    require(
        schema,
        &format!(
            "{} || {}",
            has_entries("matchLabels"),
            has_entries("matchExpressions")
        ),
        "write matchLabels or matchExpressions: an empty selector would give every namespace these files",
    );
}

fn keys(schema: &mut Schema) {
    require(
        schema,
        &format!(
            "self.all(key, key.matches(r'^({SUBDOMAIN}/)?{LABEL_WORD}$') && !key.matches('^[^/]{{254}}'))"
        ),
        "write each key like tier or example.com/tier: an optional lower-case domain, then up to 63 \
         letters, digits, '-', '_' and '.'",
    );
    require(
        schema,
        "self.all(key, !key.startsWith('efs-operator.io/'))",
        "choose another key: efs-operator.io/* is reserved for the operator",
    );
}
