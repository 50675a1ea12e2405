//! StorageClasses that the driver would refuse, but only once a claim arrives.

use schemars::Schema;

use super::{directories, each, has_entries, require, text, value_or};

/// The driver's parameters that the operator writes, and what to write instead of each.
const CONTROLLED_PARAMETERS: [(&[&str], &str); 9] = [
    (&["provisioningMode"], "it is always efs-ap"),
    (
        &[
            "fileSystemId",
            "fileSystemIdConfigRef",
            "fileSystemIdSecretRef",
        ],
        "write spec.fileSystem.id",
    ),
    (
        &["enforceZoneAffinity"],
        "it follows from spec.fileSystem.availabilityZone",
    ),
    (
        &["gidRangeStart", "gidRangeEnd"],
        "write the class's gidRange",
    ),
    (&["uid", "gid"], "write the class's owner"),
    (&["basePath"], "write the class's basePath"),
    (&["directoryPerms"], "write the class's directoryPerms"),
    (&["subPathPattern"], "write the class's subPathPattern"),
    (
        &["ensureUniqueDirectory"],
        "write the class's ensureUniqueDirectory",
    ),
];

pub(crate) fn need_dynamic_provisioning(schema: &mut Schema) {
    require(
        schema,
        &format!(
            "{} || !{}",
            value_or("self", "dynamicProvisioning", "true"),
            has_entries("storageClasses")
        ),
        "remove storageClasses or dynamicProvisioning: false, which means no StorageClass",
    );
}

pub(crate) fn one_default(schema: &mut Schema) {
    require(
        schema,
        "size(self.filter(class, has(class.default) && class.default)) <= 1",
        "write default: true on one class only",
    );
}

pub(crate) fn class(schema: &mut Schema) {
    require(
        schema,
        "!has(self.owner) || !has(self.gidRange)",
        "remove owner or gidRange: volumes either share one owner or each get a number from the range",
    );
    require(
        schema,
        &format!(
            "{} || has(self.owner)",
            value_or("self", "ensureUniqueDirectory", "true")
        ),
        "ensureUniqueDirectory: false needs owner: a directory that is used again keeps its first \
         owner, and would shut out a volume with another number",
    );
    let is_operators = "has(self.provisioner) && self.provisioner == 'Operator'";
    require(
        schema,
        &format!("!has(self.namespaceSelector) || {is_operators}"),
        "namespaceSelector needs provisioner: Operator, as the driver serves every namespace",
    );
    require(
        schema,
        &format!("!({is_operators}) || !{}", has_entries("extraParameters")),
        "remove extraParameters or provisioner: Operator: only the driver reads those parameters",
    );
    directories::class(schema);
}

pub(crate) fn gid_range(schema: &mut Schema) {
    require(
        schema,
        "self.end > self.start",
        "write an end that is greater than start; for one fixed id, write owner instead of gidRange",
    );
}

pub(crate) fn mount_option(schema: &mut Schema) {
    text(256)(schema);
    require(schema, "self != ''", "remove the empty option");
    require(
        schema,
        "!self.matches('(?i)^accesspoint=')",
        "remove accesspoint=, as each claim gets an access point of its own; for a shared one, write spec.volumes",
    );
    require(
        schema,
        "!self.matches('(?i)^(notls|crossaccount)$')",
        "remove notls and crossaccount, with which the driver mounts none of a class's volumes",
    );
}

pub(crate) fn extra_parameters(schema: &mut Schema) {
    require(schema, "!('' in self)", "remove the empty key");
    for (keys, instead) in CONTROLLED_PARAMETERS {
        let absent: Vec<_> = keys
            .iter()
            .map(|key| format!("!('{key}' in self)"))
            .collect();
        let message = format!("remove {} from extraParameters: {instead}", keys.join(", "));
        require(schema, &absent.join(" && "), &message);
    }
    each(text(1024))(schema);
}
