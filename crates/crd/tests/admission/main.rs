//! What a real API server, with the committed CRD, accepts and refuses.

mod cases;

use std::fs;

use cases::{Case, offline_refusal};
use efs_operator_crd::{EfsStorage, EfsStorageStatus};
use efs_operator_sandbox::manifests::{apply_path, documents, efs_storages};
use efs_operator_sandbox::{ControlPlane, Installed, project_path};
use kube::api::{Api, Patch, PatchParams};
use kube::{Client, Error};
use serde_json::{Value, json};

/// One test, because a control plane takes longer to start than all of this takes to run.
#[tokio::test]
async fn the_api_server_judges_manifests() {
    let plane = ControlPlane::start(Installed::CrdAndRbac).await.unwrap();
    let client = plane.client().await.unwrap();

    let mut mismatches = creates(&client).await;
    mismatches.extend(updates(&client).await);
    assert!(mismatches.is_empty(), "{}", mismatches.join("\n"));

    the_largest_spec_fits_the_cost_budget(&client).await;
    every_example_applies(&client).await;
    a_status_round_trips_and_fills_the_columns(&plane, &client).await;
}

async fn creates(client: &Client) -> Vec<String> {
    let mut mismatches = Vec::new();
    for case in Case::creates() {
        let manifest = case.manifest("case");
        let post = http::Request::post(
            "/apis/efs-operator.io/v1alpha1/efsstorages?dryRun=All&fieldValidation=Strict",
        );
        let post = post
            .header("content-type", "application/json")
            .body(manifest.to_string().into_bytes());
        let created = client.request(post.unwrap()).await;
        let applied = apply(client, &manifest, params().dry_run()).await;
        for (judge, outcome) in [("create", created), ("server-side apply", applied)] {
            mismatches.extend(judged(&case, judge, &manifest, outcome));
        }
    }
    mismatches
}

async fn updates(client: &Client) -> Vec<String> {
    let mut mismatches = Vec::new();
    for (index, case) in Case::updates().iter().enumerate() {
        let name = format!("update-{index}");
        apply(
            client,
            &Case(case.0["old"].clone()).manifest(&name),
            params(),
        )
        .await
        .unwrap();
        if let Some(status) = case.0.get("status") {
            let patch = Patch::Merge(json!({"status": status}));
            efs_storages(client)
                .patch_status(&name, &Default::default(), &patch)
                .await
                .unwrap();
        }
        let manifest = case.manifest(&name);
        let applied = apply(client, &manifest, params()).await;
        mismatches.extend(judged(case, "server-side apply", &manifest, applied));
    }
    mismatches
}

/// An accepted spec must also come back meaning what was written.
fn judged(
    case: &Case,
    judge: &str,
    manifest: &Value,
    outcome: Result<EfsStorage, Error>,
) -> Option<String> {
    let refusal = match outcome {
        Ok(stored) => {
            let written = serde_json::from_value::<EfsStorage>(manifest.clone()).ok();
            (written.is_none_or(|it| it.spec != stored.spec))
                .then(|| "accepted, but changed".to_owned())
        }
        Err(Error::Api(status)) => Some(status.message),
        Err(error) => panic!("{manifest}: {error}"),
    };
    case.mismatch(judge, case.refused(), refusal.as_deref())
}

fn params() -> PatchParams {
    PatchParams::apply("test").validation_strict()
}

async fn apply(
    client: &Client,
    manifest: &Value,
    params: PatchParams,
) -> Result<EfsStorage, Error> {
    let name = manifest["metadata"]["name"].as_str().unwrap();
    Api::all(client.clone())
        .patch(name, &params, &Patch::Apply(manifest))
        .await
}

/// The API server also limits what the rules may cost on one object.
async fn the_largest_spec_fits_the_cost_budget(client: &Client) {
    let list = |count, entry: &dyn Fn(usize) -> Value| (0..count).map(entry).collect::<Value>();
    let map = |count| {
        (0..count)
            .map(|n| (format!("{n:063}"), "v".repeat(63)))
            .collect::<Value>()
    };
    let claims = list(
        64,
        &|n| json!({"namespace": format!("{n:030}"), "name": "c".repeat(30)}),
    );
    let mut manifest = Case(json!({"spec": {
        "network": {"allow": {"cidrs": list(60, &|n| json!(format!("10.{n}.0.0/16")))}},
        "storageClasses": list(32, &|n| json!({
            "name": format!("{n:0253}"),
            "subPathPattern": "${.PVC.namespace}/${.PVC.name}",
            "labels": map(32),
            "annotations": map(32),
            "extraParameters": map(32),
        })),
        "volumes": list(100, &|n| json!({
            "name": format!("{n:063}"),
            "path": format!("/{n:099}"),
            "owner": {"uid": n, "gid": n},
            "claims": claims,
        })),
        "tags": map(40),
    }}))
    .manifest("largest");
    let params = Default::default();
    let largest = serde_json::from_value(manifest.clone()).unwrap();
    efs_storages(client)
        .create(&params, &largest)
        .await
        .unwrap();
    efs_storages(client)
        .delete("largest", &Default::default())
        .await
        .unwrap();

    manifest["spec"]["volumes"] = list(
        101,
        &|n| json!({"name": n.to_string(), "owner": {"uid": 1, "gid": 1}}),
    );
    let refusal = apply(client, &manifest, self::params())
        .await
        .unwrap_err()
        .to_string();
    assert!(refusal.contains("at most 100"), "{refusal}");
}

async fn every_example_applies(client: &Client) {
    let files = fs::read_dir(project_path("examples"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let examples: Vec<_> = files
        .filter(|path| path.extension().is_some_and(|it| it == "yaml"))
        .collect();
    assert!(examples.len() >= 9);
    for example in examples {
        apply_path(client, &example).await.unwrap();
        let storage = &documents(&fs::read_to_string(&example).unwrap()).unwrap()[0];
        assert_eq!(offline_refusal(storage), None, "{}", example.display());
    }
}

async fn a_status_round_trips_and_fills_the_columns(plane: &ControlPlane, client: &Client) {
    let api = Api::<EfsStorage>::all(client.clone());
    let mut storage = api
        .create(
            &Default::default(),
            &EfsStorage::new("status", Default::default()),
        )
        .await
        .unwrap();
    assert_eq!(json!(storage.status), json!({"observedGeneration": -1}));

    let full = json!({
        "observedGeneration": 1,
        "fileSystemId": "fs-0000000a", "fileSystemArn": "arn", "dnsName": "dns", "securityGroupId": "sg",
        "driverRoleArn": "role", "replicaFileSystemId": "fs-0000000b", "managedTagKeys": ["team"], "zones": "2/3",
        "borrowed": false, "deletionPolicy": "Retain", "warningCount": 2,
        "mountTargets": [{"id": "fsmt", "availabilityZone": "a", "subnetId": "subnet", "ipAddress": "::1", "state": "available"}],
        "storageClasses": ["efs"],
        "volumes": [{"name": "data", "accessPointId": "fsap", "accessPointArn": "arn"}],
        "warnings": [{"reason": "ZoneUncovered", "message": "a"}, {"reason": "ZoneUncovered", "message": "b"}],
        "conditions": [{"type": "Ready", "status": "False", "reason": "Creating", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"}],
    });
    for written in [json!({"observedGeneration": 0}), full] {
        storage.status = Some(serde_json::from_value::<EfsStorageStatus>(written.clone()).unwrap());
        storage = api
            .replace_status("status", &Default::default(), &storage)
            .await
            .unwrap();
        assert_eq!(json!(storage.status), written);
    }

    let kubectl = efs_operator_sandbox::install::kubernetes_program("kubectl").unwrap();
    let table = |output: &str| {
        let table = plane
            .command(&kubectl)
            .args(["get", "efs", "status", output])
            .output()
            .unwrap();
        let table = String::from_utf8(table.stdout).unwrap();
        let is_age =
            |word: &&str| word.starts_with(|c: char| c.is_ascii_digit()) && word.ends_with('s');
        Vec::from_iter(table.split_whitespace().filter(|word| !is_age(word))).join(" ")
    };
    assert_eq!(
        table("--output="),
        "NAME READY STATUS FILESYSTEM ZONES AGE status False Creating fs-0000000a 2/3"
    );
    assert_eq!(
        table("--output=wide"),
        "NAME READY STATUS FILESYSTEM ZONES AGE DELETIONPOLICY BORROWED WARNINGS status False Creating fs-0000000a 2/3 Retain false 2"
    );
}
