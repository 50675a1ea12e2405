//! All that exists, in a form that can be compared between two moments or two worlds.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::{
    CONTROLLER_PODS, PersistentVolume, PersistentVolumeClaim, ServiceAccount, StorageClass, Value,
    World, json,
};

const REPLICA_REGION: &str = "eu-central-1";

/// Fields that hold a time, a random value, or a digest of an id.
const INCIDENTAL: &[&str] = &[
    "ClientToken",
    "CreateDate",
    "CreationTime",
    "Id",
    "IpAddress",
    "LastReplicatedTimestamp",
    "MacAddress",
    "PrivateDnsName",
    "PrivateIpAddress",
    "PrivateIpAddresses",
    "RoleId",
    "SizeInBytes",
    "ThumbprintList",
    "associationArn",
    "associationId",
    "clientRequestToken",
    "createdAt",
    "creationTimestamp",
    "externalId",
    "ipAddress",
    "lastPhaseTransitionTime",
    "lastTransitionTime",
    "managedFields",
    "modifiedAt",
    "resourceVersion",
    "uid",
];

/// The resources of AWS and of Kubernetes, a line for each value.
#[derive(Clone, Debug, PartialEq)]
pub struct State(BTreeSet<String>);

impl State {
    /// Empty if they are equal.
    pub fn differences_from(&self, expected: &Self) -> String {
        let missing = expected
            .0
            .difference(&self.0)
            .map(|line| format!("- {line}\n"));
        let extra = self
            .0
            .difference(&expected.0)
            .map(|line| format!("+ {line}\n"));
        missing.chain(extra).collect()
    }
}

/// For each random id that was seen, a name that is the same in every world.
#[derive(Default)]
pub struct Aliases(HashMap<String, String>);

impl Aliases {
    /// Learns the ids in a snapshot of the account.
    fn learn(&mut self, value: &Value) {
        let named_by = [
            ("GroupId", "/GroupName"),
            ("MountTargetId", "/AvailabilityZoneName"),
            ("AccessPointId", "/RootDirectory/Path"),
            ("SubnetId", "/AvailabilityZone"),
        ];
        for (id, name) in named_by {
            if let (Some(id), Some(name)) = (
                value[id].as_str(),
                value.pointer(name).and_then(Value::as_str),
            ) {
                let alias = format!("{}({})", without_random_part(id), without_random_part(name));
                self.0.insert(id.to_owned(), alias);
            }
        }
        let members = value.as_object().into_iter().flat_map(|it| it.values());
        for inner in members.chain(value.as_array().into_iter().flatten()) {
            self.learn(inner);
        }
    }

    fn in_text(&self, text: &str) -> String {
        let ends_word = |c: char| !c.is_ascii_alphanumeric() && c != '-';
        let replace = |piece: &str| {
            let word = piece.trim_end_matches(ends_word);
            let alias = self
                .0
                .get(word)
                .map_or(without_random_part(word), String::as_str);
            format!("{alias}{}", &piece[word.len()..])
        };
        text.split_inclusive(ends_word).map(replace).collect()
    }

    /// With aliases for ids, without incidental fields, and with every list sorted.
    pub fn in_value(&self, value: &Value) -> Value {
        match value {
            Value::String(text) => self.in_text(text).into(),
            Value::Array(items) => {
                let mut items: Vec<_> = items.iter().map(|item| self.in_value(item)).collect();
                items.sort_by_cached_key(Value::to_string);
                items.into()
            }
            Value::Object(members) => {
                // A POSIX uid is a number; Kubernetes' are text.
                let matters = |(key, value): &(&String, &Value)| {
                    !INCIDENTAL.contains(&key.as_str())
                        || (*key == "uid" && value.as_str().is_none_or(|it| it.len() < 36))
                };
                let kept = members.iter().filter(matters);
                json!(
                    kept.map(|(key, value)| (self.in_text(key), self.in_value(value)))
                        .collect::<BTreeMap<_, _>>()
                )
            }
            other => other.clone(),
        }
    }
}

fn without_random_part(word: &str) -> &str {
    let (prefix, last) = word.rsplit_once('-').unwrap_or(("", word));
    let ends_in_uuid = word.rsplit('-').take(5).map(str::len).eq([12, 4, 4, 4, 8]);
    let is_random = last.len() >= 17
        && last.chars().all(|c| c.is_ascii_alphanumeric())
        && last.contains(|c: char| c.is_ascii_digit());
    match word {
        _ if ends_in_uuid => "uuid",
        _ if is_random || word.starts_with("eks-cluster-sg-") => prefix,
        _ => word,
    }
}

fn flatten(path: String, value: &Value, lines: &mut BTreeSet<String>) {
    match value {
        Value::Array(items) if !items.is_empty() => {
            for (index, item) in items.iter().enumerate() {
                flatten(format!("{path}[{index}]"), item, lines);
            }
        }
        Value::Object(members) if !members.is_empty() => {
            for (key, member) in members {
                flatten(format!("{path}.{key}"), member, lines);
            }
        }
        _ => drop(lines.insert(format!("{path} = {value}"))),
    }
}

impl World {
    /// First lets AWS finish what it has begun.
    pub async fn state(&self, aliases: &mut Aliases) -> State {
        self.aws().advance_clock(10.0).await.unwrap();
        let mut account = json!(self.snapshot().await);
        account["clusters"].take();
        let elsewhere = self
            .aws()
            .control::<Value>("snapshot", json!({"region": REPLICA_REGION}));
        let replicas = elsewhere.await.unwrap()["file_systems"].take();
        aliases.learn(&account);

        let all = Default::default();
        let accounts = self.namespaced::<ServiceAccount>("kube-system");
        let pods = self.pods(CONTROLLER_PODS).await.unwrap().into_iter();
        let credentials: Vec<_> = pods
            .map(|pod| json!(pod)["spec"]["containers"][0]["env"].take())
            .collect();
        let everything = json!({
            "aws": account,
            "replicas": replicas,
            "storages": self.efs_storages().list(&all).await.unwrap().items,
            "classes": self.all::<StorageClass>().list(&all).await.unwrap().items,
            "volumes": self.all::<PersistentVolume>().list(&all).await.unwrap().items,
            "claims": self.all::<PersistentVolumeClaim>().list(&all).await.unwrap().items,
            "accounts": accounts.list(&all).await.unwrap().items,
            "driver": credentials,
        });
        let mut lines = BTreeSet::new();
        flatten(String::new(), &aliases.in_value(&everything), &mut lines);
        State(lines)
    }

    /// Waits until everything is as it was, but for ids and times.
    pub async fn returns_to(&self, expected: &State, after: &str) {
        let differences = async || {
            self.state(&mut Aliases::default())
                .await
                .differences_from(expected)
        };
        let returned = efs_operator_sandbox::wait::until("the repair", || async {
            Ok(differences().await.is_empty().then_some(()))
        });
        if returned.await.is_err() {
            self.fail(format!(
                "after {after}, this was not repaired:\n{}",
                differences().await
            ))
            .await;
        }
    }
}
