//! Asking the API server whether it would take an `EfsStorage`, without writing it.

use efs_operator_crd::Problem;
use efs_operator_planner::model::Fault;
use kube::api::{Patch, PatchParams};
use kube::core::Status;
use serde_json::{Value, json};

use super::stored::patch_params;
use crate::k8s::client::fault::refusal;
use crate::k8s::{Kube, StoredStorage};

const ACTION: &str = "patch efsstorages";

pub enum Verdict {
    Accepted,
    /// The faulty fields, where the API server names them, and its words as a whole.
    Refused(Vec<Problem>, String),
    /// Why the API server cannot be asked.
    Unavailable(&'static str),
}

impl Kube {
    pub async fn verdict(
        &self,
        name: &str,
        object: &Value,
        exists: bool,
    ) -> Result<Verdict, Fault> {
        let params: PatchParams = patch_params().dry_run().validation_strict();
        let ask = async {
            let patch = match exists {
                // An apply by another manager would keep the fields that the file no longer has.
                true => Patch::Json(replacement(object).map_err(kube::Error::SerdeError)?),
                false => Patch::Apply(object),
            };
            match self
                .all::<StoredStorage>()
                .patch(name, &params, &patch)
                .await
            {
                Ok(_) => Ok(Ok(Verdict::Accepted)),
                Err(kube::Error::Api(status)) => Ok(judge(&status)),
                Err(error) => Err(error),
            }
        };
        self.request(ACTION, ask).await?
    }
}

fn replacement(object: &Value) -> serde_json::Result<json_patch::Patch> {
    let mut fields = object.as_object().cloned().unwrap_or_default();
    fields.remove("metadata");
    fields.entry("spec").or_insert(json!({}));
    let operations = fields.into_iter().map(|(key, value)| {
        let key = key.replace('~', "~0").replace('/', "~1");
        json!({"op": "add", "path": format!("/{key}"), "value": value})
    });
    serde_json::from_value(operations.collect())
}

fn judge(status: &Status) -> Result<Verdict, Fault> {
    // A field that the schema lacks fails an apply with a server error.
    let is_untyped = status.message.contains("typed patch object");
    match status.code {
        404 => Ok(Verdict::Unavailable("the CRD is not installed")),
        403 if status.message.contains("is forbidden: User") => Ok(Verdict::Unavailable(
            "a dry run needs the right to create and patch efsstorages",
        )),
        code if is_untyped || matches!(code, 400 | 403 | 413 | 422) => {
            let causes = status.details.iter().flat_map(|details| &details.causes);
            let of_fields = causes.filter(|cause| {
                cause.field != "patch" && !cause.message.contains("rules were not checked")
            });
            let problems = of_fields.map(|cause| Problem {
                path: cause.field.trim_start_matches("<nil>").to_owned(),
                message: cause.message.clone(),
            });
            Ok(Verdict::Refused(problems.collect(), status.message.clone()))
        }
        _ => Err(refusal(ACTION, status)),
    }
}
