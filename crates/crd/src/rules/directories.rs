//! An access point's directory: its path, which is judged as [`crate::clean_path`] leaves it, and its mode.

use schemars::Schema;
use serde_json::json;

use super::{require, text, value_or};

pub const DEFAULT_BASE_PATH: &str = "/dynamic_provisioning";

const MAX_BYTES: usize = 100;
const MAX_LEVELS: usize = 4;
/// `pvc-` and a UUID.
const PV_NAME_BYTES: usize = 40;
const UUID_BYTES: usize = 36;

/// CEL for the list of a path's directory names.
pub(super) fn names(path: &str) -> String {
    format!("{path}.findAll('[^/]+')")
}

fn levels(path: &str) -> String {
    format!("size({})", names(path))
}

/// CEL for the length of a path with one slash before each name.
fn bytes(path: &str) -> String {
    format!(
        "size(bytes({path})) - size({path}.findAll('/')) + {}",
        levels(path)
    )
}

pub(crate) fn path(schema: &mut Schema) {
    require(
        schema,
        "!self.matches('[${}]')",
        "remove $, { and }: only subPathPattern takes variables",
    );
    directory_names(schema);
}

pub(crate) fn sub_path_pattern(schema: &mut Schema) {
    require(
        schema,
        r"self.matches(r'^([^${}]|\$\{\.(PVC\.namespace|PVC\.name|PV\.name)\})*$')",
        "write variables exactly as ${.PVC.namespace}, ${.PVC.name} or ${.PV.name}, and no other $, { or }",
    );
    directory_names(schema);
}

fn directory_names(schema: &mut Schema) {
    text(MAX_BYTES)(schema);
    require(schema, "self != ''", "write a path, or leave the field out");
    require(
        schema,
        "!self.matches('(^|/)[.]')",
        "write directory names that do not start with a dot: EFS refuses those",
    );
    require(
        schema,
        r"!self.matches(r'[#<>;`|&?^*\n]')",
        "remove # < > ; ` | & ? ^ * and line breaks: EFS refuses them in a path",
    );
}

pub(crate) fn volume(schema: &mut Schema) {
    let path = "self.path";
    require(
        schema,
        &format!(
            "!has({path}) || {} <= {MAX_LEVELS} && {} <= {MAX_BYTES}",
            levels(path),
            bytes(path)
        ),
        &format!(
            "write a path of at most {MAX_LEVELS} levels and {MAX_BYTES} bytes, its leading slash included"
        ),
    );
    require(
        schema,
        &format!(
            "!has({path}) || {} > 0 || self.owner.uid == 0",
            levels(path)
        ),
        "path: / belongs to root, and EFS never changes its owner: write a directory of its own, or owner.uid: 0",
    );
}

/// The driver joins `basePath` and either the volume's name or `subPathPattern` and a UUID.
pub(super) fn class(schema: &mut Schema) {
    let (base_levels, base_bytes) = (MAX_LEVELS - 1, MAX_BYTES - PV_NAME_BYTES - "/".len());
    let written = "self.basePath";
    require(
        schema,
        &format!(
            "has(self.subPathPattern) || !has({written}) || {} <= {base_levels} && {} <= {base_bytes}",
            levels(written),
            bytes(written),
        ),
        &format!(
            "write a basePath of at most {base_levels} levels and {base_bytes} characters: the driver \
             adds the volume's name, and EFS allows {MAX_LEVELS} levels and {MAX_BYTES} bytes"
        ),
    );

    let base = value_or("self", "basePath", &format!("'{DEFAULT_BASE_PATH}'"));
    let unique = value_or("self", "ensureUniqueDirectory", "true");
    let whole = format!("({base} + '/' + self.subPathPattern + ({unique} ? '-' : ''))");
    require(
        schema,
        &format!(
            "!has(self.subPathPattern) || {} <= {MAX_LEVELS}",
            levels(&whole)
        ),
        &format!(
            "write a basePath (by default {DEFAULT_BASE_PATH}) and a subPathPattern of at most \
             {MAX_LEVELS} levels together"
        ),
    );
    let shortest_values = [
        ("PV.name", PV_NAME_BYTES),
        ("PVC.name", 1),
        ("PVC.namespace", 1),
    ]
    .map(|(variable, shortest)| {
        let growth = shortest as isize - (variable.len() + "${.}".len()) as isize;
        format!("size(self.subPathPattern.findAll('[.]{variable}[}}]')) * ({growth})")
    });
    require(
        schema,
        &format!(
            "!has(self.subPathPattern) || {} + {} + ({unique} ? {UUID_BYTES} : 0) <= {MAX_BYTES}",
            bytes(&whole),
            shortest_values.join(" + "),
        ),
        &format!(
            "shorten basePath or subPathPattern: no volume's path would fit EFS's {MAX_BYTES} bytes, \
             as ${{.PV.name}} takes {PV_NAME_BYTES} and ensureUniqueDirectory adds {}",
            UUID_BYTES + "-".len(),
        ),
    );
    require(
        schema,
        &format!(
            "!has(self.subPathPattern) || {} > 0 || !has(self.owner) || self.owner.uid == 0",
            levels(&whole)
        ),
        "basePath and subPathPattern add up to /, which belongs to root: write a directory, or owner.uid: 0",
    );
}

/// Declared as int-or-string, or a bare type error would come before the advice to quote it.
pub(crate) fn permissions(schema: &mut Schema) {
    schema.remove("type");
    schema.insert("x-kubernetes-int-or-string".into(), json!(true));
    // Kubernetes 1.31 costs an int-or-string as unbounded, which rules out a regex and `== string`.
    schema.insert("pattern".into(), json!("^[0-7]{3,4}$"));
    require(
        schema,
        "type(self) in [string]",
        "write the mode in quotes, such as \"750\": YAML reads a bare 0755 as the number 493",
    );
    require(
        schema,
        "!(type(self) in [string]) || size(self) in [3, 4] \
         && int(self) / 100 % 10 == 7 && int(self) / 10 % 10 < 8 && int(self) % 10 < 8",
        "write three or four octal digits with a 7 for the owner, such as \"750\" or \"2775\": \
         with less, the owner cannot use the directory",
    );
}
