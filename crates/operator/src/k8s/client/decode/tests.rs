use fastrand::Rng;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{Event, Node, PersistentVolume, PersistentVolumeClaim, Pod};
use kube::ResourceExt;
use kube::api::{ObjectList, WatchEvent};
use serde_json::json;

use super::*;
use crate::k8s::StoredStorage;
use crate::k8s::resources::{driver, failures, slim};

/// As Go prints them. A time zone can push a year past either end of RFC 3339.
fn time(rng: &mut Rng) -> String {
    let year = ["-0001", "0000", "1969", "2026", "9999", "10000"][rng.usize(..6)];
    let rest = ["01-01T00:00:00", "12-31T23:59:59", "12-31T23:59:59.999999"][rng.usize(..3)];
    format!("{year}-{rest}Z")
}

fn text(rng: &mut Rng) -> String {
    let letters = (0..rng.usize(..12)).map(|_| match rng.bool() {
        true => rng.char(..),
        false => ['"', '\\', '\n', '\0', '{', '['][rng.usize(..6)],
    });
    letters.collect()
}

fn nested(depth: usize) -> Value {
    (0..depth).fold(json!({}), |inner, _| Value::from_iter([("f:a", inner)]))
}

/// Gives an object odd metadata and a field of a later Kubernetes, and reads it as a list and as a
/// watch would.
fn read<K: Object>(rng: &mut Rng, mut object: Value) -> K {
    let note = text(rng);
    object["metadata"] = json!({
        "name": "odd", "namespace": "tenant", "uid": "u", "resourceVersion": "7",
        "creationTimestamp": time(rng), "deletionTimestamp": time(rng), "generation": rng.i64(..),
        "labels": {"managedFields": "ours"},
        "annotations": {"note": note, "expiresAt": "never"},
        "managedFields": [{"manager": text(rng), "time": time(rng), "fieldsV1": nested(rng.usize(..160))}],
    });
    object["later"] = nested(rng.usize(..160));
    let list = format!(r#"{{"kind": "List", "apiVersion": "v1", "items": [{object}]}}"#);
    let list: ObjectList<RawObject> = serde_json::from_str(&list).unwrap();
    let event = format!(r#"{{"type": "ADDED", "object": {object}}}"#);
    let Ok(WatchEvent::<RawObject>::Added(watched)) = serde_json::from_str(&event) else {
        panic!("the watch fails on {object}");
    };
    assert_eq!(list.items[0].json.get(), watched.json.get());
    assert_eq!(watched.resource_version().unwrap(), "7");
    let decoded: K = watched
        .decode()
        .unwrap_or_else(|it| panic!("{it}: {object}"));
    let annotations = json!({"note": note, "expiresAt": "never"});
    assert_eq!(json!(decoded.annotations()), annotations);
    assert_eq!(decoded.labels()["managedFields"], "ours");
    assert!(decoded.meta().deletion_timestamp.is_some());
    decoded
}

#[test]
fn odd_but_valid_objects_keep_their_meaning() {
    for seed in 0..60 {
        let (rng, values) = (&mut Rng::with_seed(seed), &mut Rng::with_seed(!seed));
        let mut time = || time(values);
        let ready = json!([{"type": "Ready", "status": "True", "lastTransitionTime": time(), "lastHeartbeatTime": time(), "lastProbeTime": time()}]);

        let taints = json!([{"key": "a", "effect": "NoExecute", "timeAdded": time()}]);
        let node = json!({"spec": {"taints": taints}, "status": {"conditions": ready}});
        assert!(slim::node(read::<Node>(rng, node)).ready_since.is_some());

        let claim =
            json!({"spec": {"volumeName": "v"}, "status": {"phase": "Bound", "conditions": ready}});
        assert!(slim::claim(read::<PersistentVolumeClaim>(rng, claim)).bound);

        let volume = json!({"spec": {"capacity": {"storage": text(rng)}}, "status": {"phase": "Bound", "lastPhaseTransitionTime": time()}});
        assert!(slim::volume(read::<PersistentVolume>(rng, volume)).bound);

        let ended = json!({"terminated": {"reason": "OOMKilled", "startedAt": time(), "finishedAt": time()}});
        let template = json!({"metadata": {"creationTimestamp": time(), "managedFields": [{"time": time()}]}, "spec": {}});
        let pod = json!({
            "spec": {"nodeName": "n", "containers": [{"name": "c"}], "volumes": [{"name": "v", "ephemeral": {"volumeClaimTemplate": template}}]},
            "status": {"startTime": time(), "conditions": ready, "containerStatuses": [{"name": "c", "lastState": ended}]},
        });
        let pod: Pod = read(rng, pod);
        assert!(driver::pod(pod.clone()).unwrap().out_of_memory.is_some());
        assert_eq!(slim::storage_pod(pod).unwrap().claims, ["odd-v"]);

        let event = json!({
            "involvedObject": {"kind": "PersistentVolumeClaim", "name": "data", "uid": "u"},
            "reason": "ProvisioningFailed", "source": {"component": "efs.csi.aws.com"}, "message": "no EC2 IMDS role found", "count": rng.i32(..),
            "firstTimestamp": time(), "lastTimestamp": time(), "eventTime": time(), "series": {"lastObservedTime": time()},
        });
        assert!(failures::driver_refusal(read::<Event>(rng, event)).is_some());

        let lease = json!({"spec": {"holderIdentity": "other", "renewTime": time(), "acquireTime": time()}});
        let holder = read::<Lease>(rng, lease).spec.unwrap().holder_identity;
        assert_eq!(holder.unwrap(), "other");

        let depth = [2, 130][rng.usize(..2)];
        let statement =
            json!({"Effect": "Deny", "Principal": "*", "Action": "*", "Condition": nested(depth)});
        let storage = json!({
            "spec": {"fileSystem": {"policy": {"statements": [statement]}}},
            "status": {"fileSystemId": "fs-1", "conditions": ready},
        });
        let stored: StoredStorage = read(rng, storage);
        assert_eq!(stored.undecodable.is_some(), depth == 130, "seed {seed}");
        assert_eq!(stored.summary().file_system_id.unwrap(), "fs-1");
    }
}

#[test]
fn an_object_beyond_repair_is_named() {
    let node = json!({"metadata": {"name": "odd"}, "spec": {"taints": "none"}});
    let fault = RawObject::new(&node).unwrap().decode::<Node>().unwrap_err();
    assert!(fault.message.starts_with("the Node odd cannot be decoded"));
}
