use std::collections::BTreeMap;

use efs_operator_crd::Policy as Spec;
use serde_json::{Value, json};

use super::Answer::{No, Unknown, Yes};
use super::changes::PolicyChange;
use super::*;
use crate::model::facts::*;
use crate::model::{AwsRead, Fact, KubeRead, Read, World};
use crate::parts::file_system::wanted_statements;

const ARN: &str = "arn:aws:elasticfilesystem:eu-west-1:1:file-system/fs-1";

fn policy(spec: Value) -> Policy {
    let spec: Spec = serde_json::from_value(spec).unwrap();
    let file_system = FileSystem {
        arn: ARN.into(),
        ..Default::default()
    };
    Policy::of(&file_system, &wanted_statements(&spec, ARN, None))
}

fn statement(effect: &str, principal: &str, more: Value) -> Value {
    let mut statement = json!({"Effect": effect, "Principal": {"AWS": principal}, "Action": "elasticfilesystem:Client*"});
    statement
        .as_object_mut()
        .unwrap()
        .extend(more.as_object().unwrap().clone());
    json!({"statements": [statement]})
}

#[test]
fn each_policy_admits_the_clients_that_it_should() {
    let iam = ["iam".to_owned()];
    let clients = [
        Mount::through(Some("fsap-01234567"), &[]).client,
        Mount::through(None, &[]).client,
        Client::default(),
        Mount::through(None, &iam).client,
    ];
    let only = |id: &str| json!({"Condition": {"StringEquals": {"elasticfilesystem:AccessPointArn": crate::iam::arn::access_point_arn(ARN, id)}}});
    let from_outside = json!({"Condition": {"IpAddress": {"aws:SourceIp": "203.0.113.0/24"}}});
    // With an access point, without one, without TLS, and signed without one.
    for (spec, expected) in [
        (json!({}), [Yes, No, No, Unknown]),
        (json!({"anonymousMounts": "Any"}), [Yes, Yes, No, Yes]),
        (json!({"requireTls": false}), [Yes, Yes, Yes, Yes]),
        (
            json!({"anonymousMounts": "AccessPoints", "requireTls": false}),
            [Yes, No, No, Unknown],
        ),
        (json!({"anonymousMounts": "None"}), [No, No, No, Unknown]),
        (
            json!({"anonymousMounts": "None", "requireTls": false}),
            [No, No, No, Unknown],
        ),
        (
            statement("Allow", "arn:aws:iam::1:role/a", json!({})),
            [No, No, No, Unknown],
        ),
        (statement("Allow", "*", json!({})), [Yes, Yes, No, Yes]),
        (statement("Deny", "*", json!({})), [No, No, No, No]),
        (
            statement(
                "Allow",
                "*",
                json!({"Condition": {"ArnLike": {"aws:PrincipalArn": "arn:aws:iam::1:role/*"}}}),
            ),
            [No, No, No, Unknown],
        ),
        (
            statement(
                "Allow",
                "*",
                json!({"Resource": ARN.replace("fs-1", "fs-2")}),
            ),
            [No, No, No, Unknown],
        ),
        (
            statement("Allow", "*", json!({"NotResource": ARN})),
            [No, No, No, Unknown],
        ),
        (
            statement("Allow", "*", only("fsap-01234567")),
            [Yes, No, No, Unknown],
        ),
        (
            statement("Allow", "*", only("fsap-76543210")),
            [No, No, No, Unknown],
        ),
        (
            statement("Allow", "*", from_outside.clone()),
            [Unknown, Unknown, No, Unknown],
        ),
        (
            statement("Deny", "*", from_outside),
            [Unknown, No, No, Unknown],
        ),
        (statement("Deny", "*", json!({})), [No, No, No, No]),
    ] {
        let policy = policy(spec.clone());
        assert_eq!(
            clients.each_ref().map(|it| policy.rights(it).mount),
            expected,
            "{spec}"
        );
    }
}

#[test]
fn a_change_of_policy_is_told_in_words() {
    let open = json!({"anonymousMounts": "Any"});
    let for_role = statement("Allow", "arn:aws:iam::1:role/a", json!({}));
    let no_deleting = statement(
        "Deny",
        "*",
        json!({"Action": "elasticfilesystem:DeleteFileSystem"}),
    );
    for (before, after, words, widens) in [
        (
            open.clone(),
            json!({}),
            "clients without an access point lose the right to mount, write and act as root",
            false,
        ),
        (
            json!({}),
            open,
            "clients without an access point gain the right to mount",
            true,
        ),
        (
            json!({}),
            for_role.clone(),
            "arn:aws:iam::1:role/a gains elasticfilesystem:client*",
            true,
        ),
        (
            for_role,
            json!({}),
            "clients with an access point gain",
            true,
        ),
        (
            no_deleting,
            json!({}),
            "* is no longer denied elasticfilesystem:deletefilesystem",
            true,
        ),
        (
            json!({"requireTls": false}),
            json!({}),
            "clients without TLS lose",
            false,
        ),
    ] {
        let change = PolicyChange::between(&policy(before), &policy(after));
        assert!(change.in_words().contains(words), "{change:?}");
        assert_eq!(!change.gains.is_empty(), widens, "{change:?}");
    }
}

#[test]
fn a_node_reaches_the_mount_target_that_its_route_leads_to() {
    let node = |address: &str| Node {
        zone: Some("a".into()),
        addresses: vec![address.parse().unwrap()],
        ..Default::default()
    };
    let (member, unseen) = (node("10.0.0.9"), node("10.0.0.10"));
    let lookup = AwsRead::GroupsByAddress {
        vpc_id: "vpc-1".into(),
        addresses: "10.0.0.9,10.0.0.10".into(),
    };
    let groups = BTreeMap::from([(member.addresses[0], vec!["sg-nodes".to_owned()])]);
    let facts = BTreeMap::from([
        (
            KubeRead::Nodes {}.into(),
            Ok(Fact::Nodes(vec![member.clone(), unseen.clone()].into())),
        ),
        (Read::from(lookup), Ok(Fact::GroupsByAddress(groups.into()))),
    ]);
    let world = World::new(&facts);
    let nodes = Nodes::read(&world, "vpc-1").unwrap();
    let cidr = |text: &str| Peer::Cidr(text.parse().unwrap());
    for (zone, peer, options, expected) in [
        ("a", cidr("10.0.0.0/24"), "", [Yes, Yes]),
        ("a", cidr("10.1.0.0/16"), "", [No, No]),
        ("a", Peer::Group("sg-nodes".into()), "", [Yes, Unknown]),
        ("a", Peer::Group("sg-other".into()), "", [No, Unknown]),
        ("a", Peer::PrefixList("pl-1".into()), "", [Unknown, Unknown]),
        ("b", cidr("10.0.0.0/24"), "", [No, No]),
        ("b", cidr("10.0.0.0/24"), "noatime,az=b", [Yes, Yes]),
        (
            "b",
            cidr("10.0.0.0/24"),
            "mounttargetip=10.0.1.5",
            [Yes, Yes],
        ),
        ("a", cidr("10.0.0.0/24"), "mounttargetip=10.0.9.9", [No, No]),
    ] {
        let mount_targets = vec![MountTargetAccess {
            zone: zone.into(),
            addresses: vec!["10.0.1.5".parse().unwrap()],
            rules: [Rule::nfs(peer.clone())].into(),
            ..Default::default()
        }];
        let (network, mount) = (
            Network {
                nodes: &nodes,
                mount_targets,
            },
            Mount::of_class(&[options.to_owned()]),
        );
        let answers = [&member, &unseen]
            .map(|node| can_mount(&network, &policy(json!({})), &mount, node).unwrap());
        assert_eq!(answers, expected, "{zone} {peer} {options}");
    }
}
