//! Who gains or loses access between two states.

use std::collections::{BTreeMap, BTreeSet};

use super::policy::{ACCESS_POINT_KEY, MOUNT_TARGET_KEY, TLS_KEY, access_point_patterns};
use super::users::{PodMount, Users};
use super::{Answer, Client, Mount, Network, Policy, Rights, Route};
use crate::iam::document::{Meaning, values};
use crate::model::facts::{AccessPoint, Volume};
use crate::model::words::{list, list_all};
use crate::model::{Observed, names};

/// The Bound volumes that might lose a right that they use.
pub fn volumes_cut<'a>(
    [before, after]: [&Policy; 2],
    users: &'a Users<'_>,
    access_points: &[AccessPoint],
) -> Vec<&'a Volume> {
    let never_root: BTreeSet<&String> = (access_points.iter().filter(|it| !it.admits_root()))
        .map(|it| &it.id)
        .collect();
    let is_cut = |volume: &&Volume| {
        let Mount { client, writes, .. } = Mount::of(volume);
        let [mount, write, root] = before.losses(after, &client);
        let may_be_root = (client.access_point).is_none_or(|id| !never_root.contains(&id));
        mount || (writes && write) || (may_be_root && root)
    };
    users.bound_volumes().filter(is_cut).collect()
}

/// The names of the nodes that might lose their way along a route.
pub fn nodes_cut<'a>(
    [before, after]: [&Network<'a>; 2],
    route: &Route,
) -> Observed<BTreeSet<&'a str>> {
    let mut cut = BTreeSet::new();
    for node in before.nodes.iter() {
        if before.might_lose(after, route, node)? {
            cut.insert(node.name.as_str());
        }
    }
    Ok(cut)
}

/// The mounts of running pods that would hang.
pub fn pods_cut(networks: [&Network<'_>; 2], users: &Users<'_>) -> Observed<Vec<PodMount>> {
    let routes = users.bound_volumes().map(|volume| Mount::of(volume).route);
    let mut losers = BTreeMap::new();
    for route in routes.chain([Route::OwnZone]).collect::<BTreeSet<_>>() {
        losers.insert(route.clone(), nodes_cut(networks, &route)?);
    }
    if losers.values().all(BTreeSet::is_empty) {
        return Ok(Vec::new());
    }
    let mut cut = Vec::new();
    for mount in users.pod_mounts()? {
        if !losers.contains_key(&mount.route) {
            losers.insert(mount.route.clone(), nodes_cut(networks, &mount.route)?);
        }
        if losers[&mount.route].contains(mount.node.as_str()) {
            cut.push(mount);
        }
    }
    Ok(cut)
}

/// What a change of policy does, each in a clause such as "clients without TLS lose mounting".
#[derive(Debug, Default)]
pub struct PolicyChange {
    pub gains: Vec<String>,
    pub losses: Vec<String>,
}

impl PolicyChange {
    pub fn between(before: &Policy, after: &Policy) -> Self {
        let mut change = Self::default();
        let [old, new] = [before, after].map(|it| it.statements.as_deref().unwrap_or_default());
        for (who, client) in kinds_of_client(old, new) {
            let (before, after) = (before.rights(&client), after.rights(&client));
            change.gains.extend(compare(&who, "gain", before, after));
            change.losses.extend(compare(&who, "lose", after, before));
        }
        // Without a policy everyone had everything, so no statement can add to that.
        if !old.is_empty() {
            change.gains.extend(particular(new, old, "Allow", "gains"));
        }
        change
            .gains
            .extend(particular(old, new, "Deny", "is no longer denied"));
        change
            .losses
            .extend(particular(new, old, "Deny", "is denied"));
        if !new.is_empty() {
            change.losses.extend(particular(old, new, "Allow", "loses"));
        }
        change
    }

    pub fn in_words(&self) -> String {
        match [self.losses.as_slice(), &self.gains].concat().join("; ") {
            words if words.is_empty() => "no client gains or loses access".to_owned(),
            words => words,
        }
    }
}

fn kinds_of_client(old: &[Meaning], new: &[Meaning]) -> Vec<(String, Client)> {
    let through = |id: Option<&str>, options: &[String]| Mount::through(id, options).client;
    let usual = [
        ("clients with an access point", Mount::of_class(&[]).client),
        ("clients without an access point", through(None, &[])),
        ("clients without TLS", Client::default()),
        (
            "IAM clients without an access point",
            through(None, &["iam".to_owned()]),
        ),
    ];
    let patterns = access_point_patterns(old).chain(access_point_patterns(new));
    let named: BTreeSet<&str> = (patterns.filter_map(|arn| arn.rsplit('/').next()))
        .filter(|id| names::is_id("fsap-", id))
        .collect();
    let named = (named.into_iter()).map(|id| (format!("clients of {id}"), through(Some(id), &[])));
    let usual = usual.map(|(who, client)| (who.to_owned(), client));
    usual.into_iter().chain(named).collect()
}

/// The rights of which there is more in `more`.
fn compare(who: &str, verb: &str, less: Rights, more: Rights) -> Option<String> {
    let rights = [
        ("mount", less.mount, more.mount),
        ("write", less.write, more.write),
        ("act as root", less.root, more.root),
    ];
    let changed: Vec<_> = rights
        .iter()
        .filter(|(_, less, more)| less < more)
        .collect();
    let is_sure =
        (changed.iter()).all(|(_, less, more)| (*less, *more) == (Answer::No, Answer::Yes));
    let rights = list_all(changed.iter().map(|(right, ..)| right));
    let may = if is_sure { "" } else { "may " };
    (!changed.is_empty()).then(|| format!("{who} {may}{verb} the right to {rights}"))
}

/// The statements with an effect that only `these` have, and that no kind of client stands for.
fn particular<'a>(
    these: &'a [Meaning],
    those: &'a [Meaning],
    effect: &'a str,
    verb: &'a str,
) -> impl Iterator<Item = String> + 'a {
    let is_news = move |it: &&Meaning| values(it, &["effect"]).eq([effect]) && !those.contains(it);
    let news = these
        .iter()
        .filter(is_news)
        .filter(|it| !is_about_all_clients(it));
    news.map(move |statement| {
        let element = |name: &'static str| {
            let found = statement
                .iter()
                .filter(move |(path, _)| path.first().is_some_and(|it| it == name));
            list(found.flat_map(|(_, values)| values))
        };
        let or_all_but = |name, negated| match element(name) {
            listed if listed.is_empty() => format!("all but {}", element(negated)),
            listed => listed,
        };
        let (who, what) = (
            or_all_but("principal", "notprincipal"),
            or_all_but("action", "notaction"),
        );
        let when = if element("condition").is_empty() {
            ""
        } else {
            ", on a condition"
        };
        format!("{who} {verb} {what}{when}")
    })
}

fn is_about_all_clients(statement: &Meaning) -> bool {
    let mut keys = statement.keys().filter_map(|path| path.get(2)).peekable();
    let is_for_nfs = keys.peek().is_some()
        || values(statement, &["action"]).any(|it| it.starts_with("elasticfilesystem:client"))
            && values(statement, &["action"]).all(|it| it.starts_with("elasticfilesystem:client"));
    values(statement, &["principal", "aws"]).eq(["*"])
        && is_for_nfs
        && keys.all(|key| [TLS_KEY, MOUNT_TARGET_KEY, ACCESS_POINT_KEY].contains(&key.as_str()))
}
