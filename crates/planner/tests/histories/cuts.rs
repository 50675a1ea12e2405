//! Particular edits and renames that would cut a mount, or put an empty directory behind a claim.

use efs_operator_crd::{EfsStorage, EfsStorageStatus, Provisioner};
use efs_operator_planner::model::facts::{
    AccessPoint, Claim, ClaimRef, Class, Peer, PodCredentials, Rule, StoragePod, Volume,
    VolumeSource,
};
use efs_operator_planner::model::{DriverIdentity, FaultKind, names};
use serde_json::{Value, json};

use crate::aws::Efs;
use crate::clock::{ready_object, standing, standing_of};
use crate::events;
use crate::mishaps::{delete, has_written};
use crate::operator::{Simulation, Trouble};

const READY: (&str, &str) = ("Ready", "Ready");
const HELD: (&str, &str) = ("Stalled", "WouldCutMounts");

fn edit(simulation: &mut Simulation, name: &str, spec: Value) {
    events::edit(&mut simulation.now.kube, name).spec = serde_json::from_value(spec).unwrap();
    simulation.log.clear();
    simulation.settle();
}

fn apply(simulation: &mut Simulation, name: &str, spec: Value) {
    events::apply_new(
        &mut simulation.now,
        EfsStorage::new(name, serde_json::from_value(spec).unwrap()),
    );
    simulation.log.clear();
    simulation.settle();
}

fn status<'a>(simulation: &'a Simulation, name: &str) -> &'a EfsStorageStatus {
    simulation.now.kube.storages[name].status.as_ref().unwrap()
}

fn message(simulation: &Simulation, name: &str) -> String {
    status(simulation, name)
        .condition("Ready")
        .unwrap()
        .message
        .clone()
}

fn warning(simulation: &Simulation, reason: &str) -> Option<String> {
    let mut warnings = status(simulation, "shared").warnings.iter();
    Some(warnings.find(|it| it.reason == reason)?.message.clone())
}

fn id(simulation: &Simulation) -> String {
    status(simulation, "shared").file_system_id.clone().unwrap()
}

fn efs(simulation: &mut Simulation) -> &mut Efs {
    let id = id(simulation);
    simulation.now.aws.file_systems.get_mut(&id).unwrap()
}

fn admitted(simulation: &Simulation) -> Vec<String> {
    let group = &simulation.now.aws.groups[&names::security_group("demo", "shared")];
    group
        .ingress
        .iter()
        .map(|rule| rule.peer.to_string())
        .collect()
}

fn volume(name: &str) -> Value {
    json!({"name": name, "owner": {"uid": 1, "gid": 1}, "claims": [{"namespace": "app", "name": "data"}]})
}

/// The object `shared`, with a pod on its claim `app/data`.
fn in_use() -> Simulation {
    let mut simulation = ready_object();
    edit(
        &mut simulation,
        "shared",
        json!({"volumes": [volume("data")]}),
    );
    let node = simulation.now.kube.nodes[0].name.clone();
    simulation
        .now
        .kube
        .mounted
        .insert(("app".into(), "data".into()), node);
    simulation
}

/// Binds a claim on the class `shared`, with an access point of that user if there is one.
fn bind(simulation: &mut Simulation, uid: Option<u32>, change: impl FnOnce(&mut Volume)) {
    let access_point = uid.map(|_| AccessPoint {
        id: "fsap-a".into(),
        uid,
        gid: uid,
        ..Default::default()
    });
    let handle = format!(
        "{}::{}",
        id(simulation),
        access_point.as_ref().map_or("", |it| &it.id)
    );
    efs(simulation).access_points.extend(access_point);
    let mut volume = Volume {
        name: "pvc-a".into(),
        class: Some("shared".into()),
        source: VolumeSource::from_handle(&handle, &[]),
        claim: Some(ClaimRef {
            namespace: "app".into(),
            name: "a".into(),
            uid: None,
        }),
        ..Default::default()
    };
    change(&mut volume);
    let kube = &mut simulation.now.kube;
    let claim = Claim {
        namespace: "app".into(),
        name: "a".into(),
        volume_name: Some(volume.name.clone()),
        ..Default::default()
    };
    kube.claims.insert(("app".into(), "a".into()), claim);
    kube.volumes.insert(volume.name.clone(), volume);
    simulation.settle();
}

#[test]
fn a_policy_is_held_only_if_a_bound_volume_loses_a_right_that_it_uses() {
    let deny = |action: &str| json!({"statements": [{"Effect": "Deny", "Principal": "*", "Action": format!("elasticfilesystem:{action}")}]});
    let for_role = json!({"statements": [{"Effect": "Allow", "Principal": {"AWS": "arn:aws:iam::1:role/a"}, "Action": "*"}]});
    for (uid, option, policy, is_held) in [
        (Some(1000), "", json!({}), false),
        (None, "", json!({}), true),
        (None, "iam", json!({}), true),
        (Some(1000), "", for_role, true),
        (Some(1000), "", deny("ClientWrite"), true),
        (Some(1000), "ro", deny("ClientWrite"), false),
        (Some(1000), "", deny("ClientRootAccess"), false),
        (Some(0), "", deny("ClientRootAccess"), true),
    ] {
        let mut simulation = ready_object();
        edit(
            &mut simulation,
            "shared",
            json!({"fileSystem": {"policy": {"anonymousMounts": "Any"}}}),
        );
        bind(&mut simulation, uid, |volume| {
            volume.mount_options = vec![option.to_owned()]
        });
        edit(
            &mut simulation,
            "shared",
            json!({"fileSystem": {"policy": policy}}),
        );
        let outcome = (standing(&simulation) == HELD, has_written(&simulation));
        assert_eq!(outcome, (is_held, !is_held), "{uid:?} {option} {policy}");
    }
}

#[test]
fn a_policy_that_might_stop_naming_the_role_of_an_iam_mount_is_held() {
    let statement = |effect, roles: &str, action: &str| {
        let roles = Vec::from_iter(roles.chars().map(|it| format!("arn:aws:iam::1:role/{it}")));
        json!({"Effect": effect, "Principal": {"AWS": roles}, "Action": format!("elasticfilesystem:Client{action}")})
    };
    let allow = |roles| statement("Allow", roles, "*");
    let spec = |statements: &Value| {
        json!({
            "storageClasses": [{"name": "shared", "mountOptions": ["iam"]}],
            "fileSystem": {"policy": {"statements": statements}},
        })
    };
    for (statements, is_held) in [
        (json!([allow("b")]), true),
        (json!([allow("ab")]), false),
        (json!([allow("b"), allow("a")]), false),
        (json!([statement("Allow", "a", "Mount")]), true),
        (json!([allow("a"), statement("Deny", "b", "Write")]), true),
        (
            json!([allow("a"), statement("Deny", "b", "RootAccess")]),
            false,
        ),
    ] {
        let mut simulation = ready_object();
        edit(&mut simulation, "shared", spec(&json!([allow("a")])));
        bind(&mut simulation, Some(1000), |it| {
            it.mount_options = vec!["iam".into()]
        });
        edit(&mut simulation, "shared", spec(&statements));
        let outcome = (standing(&simulation) == HELD, has_written(&simulation));
        assert_eq!(outcome, (is_held, !is_held), "{statements}");
    }
}

#[test]
fn a_condition_on_the_role_of_an_iam_mount_may_widen_but_not_narrow() {
    let spec = |effect, operator: &str, roles: &[&str]| {
        let allow =
            json!({"Effect": "Allow", "Principal": {"AWS": "arn:aws:iam::1:root"}, "Action": "*"});
        let statement = json!({
            "Effect": effect, "Principal": "*", "Action": "elasticfilesystem:Client*",
            "Condition": {operator: {"aws:PrincipalArn": roles}},
        });
        json!({
            "storageClasses": [{"name": "shared", "mountOptions": ["iam"]}],
            "fileSystem": {"policy": {"statements": [allow, statement]}},
        })
    };
    for (effect, operator, more_is_wider) in [
        ("Allow", "ArnLike", true),
        ("Deny", "ArnNotLike", true),
        ("Deny", "ArnLike", false),
    ] {
        for (roles, is_more) in [(&["a", "b", "c"][..], true), (&["a"], false)] {
            let mut simulation = ready_object();
            edit(
                &mut simulation,
                "shared",
                spec(effect, operator, &["a", "b"]),
            );
            bind(&mut simulation, Some(1000), |it| {
                it.mount_options = vec!["iam".into()]
            });
            edit(&mut simulation, "shared", spec(effect, operator, roles));
            let is_held = standing(&simulation) == HELD;
            assert_eq!(
                is_held,
                is_more != more_is_wider,
                "{effect} {operator} {roles:?}"
            );
        }
    }
}

#[test]
fn a_prefix_list_that_might_be_what_admits_a_pod_is_held() {
    let spec = |allow| json!({"volumes": [volume("data")], "network": {"allow": allow}});
    for (allow, is_held) in [
        (json!({"vpc": false, "prefixListIds": ["pl-2"]}), true),
        (
            json!({"vpc": false, "prefixListIds": ["pl-1", "pl-2", "pl-3"]}),
            false,
        ),
        (json!({"prefixListIds": ["pl-2"]}), false),
    ] {
        let mut simulation = in_use();
        let mounted = std::mem::take(&mut simulation.now.kube.mounted);
        let lists = json!({"vpc": false, "prefixListIds": ["pl-1", "pl-2"]});
        edit(&mut simulation, "shared", spec(lists));
        simulation.now.kube.mounted = mounted;
        edit(&mut simulation, "shared", spec(allow.clone()));
        assert_eq!(standing(&simulation) == HELD, is_held, "{allow}");
        assert!(!is_held || admitted(&simulation) == ["pl-1", "pl-2"]);
    }
}

#[test]
fn a_rule_that_is_open_to_all_goes_even_while_another_is_refused_unless_a_pod_needs_it() {
    let open = Rule::nfs(Peer::Cidr("0.0.0.0/0".parse().unwrap()));
    for pod_needs_it in [false, true] {
        let mut simulation = in_use();
        let before = admitted(&simulation);
        let group = simulation
            .now
            .aws
            .groups
            .get_mut(&names::security_group("demo", "shared"))
            .unwrap();
        group.ingress.retain(|_| !pod_needs_it);
        group.ingress.insert(open.clone());
        let allow = json!({"vpc": false, "securityGroupIds": ["sg-typo"]});
        edit(
            &mut simulation,
            "shared",
            json!({"volumes": [volume("data")], "network": {"allow": allow}}),
        );
        let expected = if pod_needs_it {
            vec!["0.0.0.0/0".to_owned()]
        } else {
            before
        };
        assert_eq!(admitted(&simulation), expected);
    }
    let mut simulation = ready_object();
    edit(
        &mut simulation,
        "shared",
        json!({"network": {"allow": {"cidrs": ["0.0.0.0/0"]}}}),
    );
    assert!(warning(&simulation, "OpenToEveryone").is_some());
}

#[test]
fn the_vpc_stays_admitted_for_an_access_point_that_nothing_in_the_cluster_explains() {
    let for_task = json!([{"name": "task", "owner": {"uid": 1, "gid": 1}}]);
    let awaited = json!([{"name": "task", "owner": {"uid": 1, "gid": 1}, "claims": [{"namespace": "late", "name": "a"}]}]);
    for (volumes, network, is_held) in [
        (&for_task, json!({}), true),
        (&for_task, json!({"securityGroupIds": ["sg-other"]}), true),
        (
            &for_task,
            json!({"allow": {"vpc": false, "nodes": true}}),
            false,
        ),
        (&awaited, json!({}), false),
    ] {
        let mut simulation = ready_object();
        edit(
            &mut simulation,
            "shared",
            json!({"volumes": volumes, "network": {"allow": {"vpc": true}}}),
        );
        edit(
            &mut simulation,
            "shared",
            json!({"volumes": volumes, "network": network}),
        );
        assert_eq!(
            standing(&simulation) == HELD,
            is_held,
            "{volumes} {network}"
        );
        assert_eq!(
            admitted(&simulation).contains(&"10.0.0.0/16".to_owned()),
            is_held,
            "{volumes} {network}"
        );
    }
}

#[test]
fn no_failed_read_makes_an_object_ready_whose_nodes_are_not_admitted() {
    let mut simulation = ready_object();
    edit(
        &mut simulation,
        "shared",
        json!({"network": {"allow": {"vpc": false, "securityGroupIds": ["sg-given"]}}}),
    );
    for salt in 0..200 {
        assert_eq!(
            standing(&simulation),
            ("Stalled", "NodesNotAdmitted"),
            "{salt}"
        );
        simulation.round(Trouble {
            failing: Some((salt, FaultKind::Throttled)),
            ..Trouble::default()
        });
        if standing(&simulation).0 == "Reconciling" {
            simulation.settle();
        }
    }
}

#[test]
fn a_renamed_volume_is_held_until_its_path_is_written_and_then_its_pod_runs_on() {
    let mut simulation = in_use();
    let mut renamed = volume("files");
    edit(&mut simulation, "shared", json!({"volumes": [renamed]}));
    assert_eq!(standing(&simulation), HELD);
    assert!(message(&simulation, "shared").contains("write `path: /data` in the volume files"));
    assert!(!has_written(&simulation), "{}", simulation.story());

    renamed["path"] = "/data".into();
    edit(&mut simulation, "shared", json!({"volumes": [renamed]}));
    assert_eq!(standing(&simulation), READY);
    assert_eq!(efs(&mut simulation).access_points.len(), 1);
}

#[test]
fn a_renamed_object_makes_no_file_system_and_the_old_one_waits_for_it() {
    for has_fixed_claim in [true, false] {
        let mut simulation = if has_fixed_claim {
            in_use()
        } else {
            ready_object()
        };
        simulation.now.kube.mounted.clear();
        let mut spec = json!({"volumes": [volume("data")]});
        if !has_fixed_claim {
            bind(&mut simulation, Some(1000), |_| ());
            spec = json!({"storageClasses": [{"name": "shared"}]});
        }
        let id = id(&simulation);
        apply(&mut simulation, "renamed", spec);
        delete(&mut simulation);
        simulation.settle();
        assert_eq!(
            standing_of(&simulation, "renamed"),
            ("Stalled", "FileSystemAmbiguous")
        );
        assert!(message(&simulation, "renamed").contains(&format!("set fileSystem.id to {id}")));
        assert_eq!(standing(&simulation), ("Stalled", "InUse"));
        assert!(message(&simulation, "shared").contains("the EfsStorage renamed"));
        assert_eq!(
            (
                simulation.now.aws.file_systems.len(),
                simulation.now.kube.claims.len()
            ),
            (2, 1)
        );
    }
}

#[test]
fn an_object_that_never_used_what_was_kept_under_its_name_deletes_none_of_it() {
    let in_other_vpc: fn(&mut Efs) = |efs| {
        efs.mount_targets
            .iter_mut()
            .for_each(|(it, _)| it.vpc_id = "vpc-2".into())
    };
    let handed_over: fn(&mut Efs) =
        |efs| (efs.description.tags, efs.description.creation_token) = Default::default();
    for (file_system, change, reason) in [
        (json!({}), in_other_vpc, "FileSystemInOtherVpc"),
        (json!({"id": "fs-typo"}), |_| (), "FileSystemNotFound"),
        (
            json!({"id": crate::specs::BORROWED}),
            |_| (),
            "FileSystemAmbiguous",
        ),
        (json!({}), handed_over, "FileSystemAmbiguous"),
    ] {
        let mut simulation = in_use();
        simulation.now.kube.mounted.clear();
        change(efs(&mut simulation));
        apply(
            &mut simulation,
            "shared",
            json!({"fileSystem": file_system, "volumes": [volume("data")]}),
        );
        assert_eq!(standing(&simulation), ("Stalled", reason));
        delete(&mut simulation);
        simulation.log.clear();
        simulation.settle();
        let story = simulation.story().replace("delete the StorageClass", "");
        assert!(
            simulation.now.kube.storages.is_empty() && !story.contains("delete the"),
            "{story}"
        );
    }
}

#[test]
fn an_object_with_the_id_of_another_file_system_leaves_the_kept_group_and_goes() {
    let mut simulation = ready_object();
    let before = admitted(&simulation);
    simulation.now.kube.storages.clear();
    simulation.now.kube.classes.clear();
    let spec = json!({"deletionPolicy": "Delete", "fileSystem": {"id": crate::specs::BORROWED}});
    apply(&mut simulation, "shared", spec);
    assert_eq!(standing(&simulation), ("Stalled", "FileSystemAmbiguous"));
    delete(&mut simulation);
    simulation.settle();
    assert!(simulation.now.kube.storages.is_empty());
    assert_eq!(admitted(&simulation), before);
}

#[test]
fn a_class_stays_until_its_successor_exists() {
    let mut simulation = ready_object();
    let taken = Class {
        name: "gp2".into(),
        provisioner: "ebs".into(),
        ..Default::default()
    };
    simulation
        .now
        .kube
        .classes
        .insert(taken.name.clone(), taken);
    edit(
        &mut simulation,
        "shared",
        json!({"storageClasses": [{"name": "old", "default": true}]}),
    );
    edit(
        &mut simulation,
        "shared",
        json!({"storageClasses": [{"name": "gp2", "default": true}]}),
    );
    assert_eq!(standing(&simulation), ("Stalled", "StorageClassConflict"));
    assert!(
        !simulation.now.kube.classes["old"]
            .default_marks()
            .is_empty()
    );

    simulation.now.kube.classes.remove("gp2");
    simulation.settle();
    assert!(simulation.now.kube.classes.keys().eq(["gp2"]));
}

#[test]
fn a_bound_volume_that_cannot_mount_is_named() {
    type Change = fn(&mut Volume);
    let cases: [(Option<u32>, Change, Option<&str>); 5] = [
        (Some(1000), |_| (), None),
        (None, |_| (), Some("the policy refuses it")),
        (
            Some(1000),
            |it| it.mount_target_ip = Some("10.9.9.9".into()),
            Some("no node is admitted"),
        ),
        (
            Some(1000),
            |it| it.source = VolumeSource::from_handle("fs-lost::fsap-a", &[]),
            Some("its file system is gone"),
        ),
        (None, |it| it.mount_options = vec!["iam".into()], None),
    ];
    for (uid, change, words) in cases {
        let mut simulation = ready_object();
        bind(&mut simulation, uid, change);
        let found = warning(&simulation, "VolumesUnmountable");
        assert_eq!(found.is_some(), words.is_some(), "{found:?}");
        assert!(
            found
                .iter()
                .zip(words)
                .all(|(it, words)| it.contains(words) && it.contains("claim app/a")),
            "{found:?}"
        );
    }
    let mut simulation = ready_object();
    bind(&mut simulation, Some(1000), |_| ());
    efs(&mut simulation).access_points.clear();
    simulation.settle();
    assert!(
        warning(&simulation, "VolumesUnmountable")
            .unwrap()
            .contains("its access point is gone")
    );
}

#[test]
fn a_driver_that_ran_out_of_memory_or_cannot_delete_its_volumes_is_a_warning() {
    let mut simulation = ready_object();
    simulation.now.kube.driver_pods[0].out_of_memory = Some(Box::default());
    simulation.settle();
    assert!(warning(&simulation, "DriverOutOfMemory").is_some());
    assert_eq!(standing(&simulation), READY);

    bind(&mut simulation, Some(1000), |it| {
        it.provisioner = Some(Provisioner::Driver)
    });
    let class = json!({"name": "shared", "provisioner": "Operator"});
    edit(
        &mut simulation,
        "shared",
        json!({"storageClasses": [class]}),
    );
    assert_eq!(warning(&simulation, "DriverCannotDelete"), None);
    (simulation.now.kube.driver_pods.iter_mut()).for_each(|it| it.ready = false);
    simulation.now.aws.now += 3600;
    simulation.settle();
    assert!(warning(&simulation, "DriverCannotDelete").is_some());
    assert_eq!(standing(&simulation), READY);
}

fn with_driver_that_deletes_directories(simulation: &mut Simulation) {
    simulation.now.kube.deletes_directories = true;
    simulation.now.kube.driver_pods.clear();
    simulation.settle();
}

#[test]
fn a_driver_that_deletes_directories_may_mount_the_root_if_its_role_is_known() {
    let mut simulation = ready_object();
    with_driver_that_deletes_directories(&mut simulation);
    let role = simulation.now.aws.role.clone().unwrap().0.arn;
    assert!(
        efs(&mut simulation)
            .policy
            .as_ref()
            .unwrap()
            .contains(&role)
    );

    simulation.now.settings.driver_identity = DriverIdentity::None;
    simulation.now.kube.storage_mut("shared").status = None;
    (simulation.now.kube.driver_pods.iter_mut())
        .for_each(|it| it.credentials = PodCredentials::None);
    simulation.settle();
    assert!(
        warning(&simulation, "DriverRoleUnknown")
            .unwrap()
            .contains("anonymousMounts: AccessPoints")
    );
}

#[test]
fn a_class_on_the_root_is_refused_only_where_deleting_a_claim_would_empty_it() {
    let class = |reclaim_policy| {
        json!({"storageClasses": [{
            "name": "shared", "basePath": "/", "subPathPattern": "/", "ensureUniqueDirectory": false,
            "owner": {"uid": 0, "gid": 0}, "reclaimPolicy": reclaim_policy,
        }]})
    };
    let mut simulation = ready_object();
    edit(&mut simulation, "shared", class("Delete"));
    assert_eq!(standing(&simulation), READY);
    assert!(warning(&simulation, "ClaimsShareData").is_some());

    with_driver_that_deletes_directories(&mut simulation);
    assert_eq!(standing(&simulation), ("Stalled", "RootWouldBeDeleted"));
    assert!(!simulation.now.kube.classes.contains_key("shared"));
    edit(&mut simulation, "shared", class("Retain"));
    assert_eq!(standing(&simulation), READY);
}

#[test]
fn what_teardown_kept_outlives_an_object_that_never_got_a_mount_target() {
    let mut simulation = ready_object();
    efs(&mut simulation).mount_targets.clear();
    simulation.now.kube.storages.clear();
    let stale =
        json!({"deletionPolicy": "Delete", "network": {"subnets": {"ids": ["subnet-gone"]}}});
    apply(&mut simulation, "shared", stale);
    assert_eq!(standing(&simulation).0, "Stalled");
    let kept = id(&simulation);
    delete(&mut simulation);
    simulation.settle();
    assert!(simulation.now.kube.storages.is_empty());
    assert!(simulation.now.aws.file_systems.contains_key(&kept));
}

#[test]
fn a_pod_with_an_nfs_volume_of_its_own_holds_the_policy_and_the_deletion() {
    let mut simulation = ready_object();
    edit(
        &mut simulation,
        "shared",
        json!({"fileSystem": {"policy": {"requireTls": false}}}),
    );
    let server = format!("{}.efs.eu-west-1.amazonaws.com", id(&simulation));
    let pod = StoragePod {
        namespace: "app".into(),
        name: "plain".into(),
        node: simulation.now.kube.nodes[0].name.clone(),
        claims: Vec::new(),
        inline: vec![VolumeSource::Nfs { server }],
    };
    simulation.now.kube.inline_pods.push(pod);
    edit(&mut simulation, "shared", json!({}));
    assert_eq!(standing(&simulation), HELD);
    delete(&mut simulation);
    simulation.settle();
    assert_eq!(standing(&simulation), ("Stalled", "InUse"));
    assert!(message(&simulation, "shared").contains("the pod app/plain"));
}
