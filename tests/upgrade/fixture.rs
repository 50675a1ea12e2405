//! Puts back what a release stored. A fixture holds the simulation's snapshot and the cluster's
//! objects, as they were once that release had made every object Ready.

use std::collections::BTreeMap;

use kube::api::Patch;

use crate::support::*;

struct Restorer<'a> {
    world: &'a World,
    /// The ids that AWS and Kubernetes give out anew, by the old ones.
    ids: BTreeMap<String, String>,
}

pub async fn restore(world: &World, fixture: &str) {
    let (fixture, cluster): (Value, _) = (serde_json::from_str(fixture).unwrap(), world.cluster());
    let mut restorer = Restorer {
        world,
        ids: BTreeMap::new(),
    };
    restorer.learn(&fixture["vpc"], &json!(cluster.vpc_id));
    restorer.learn(
        &fixture["issuer"],
        &json!(cluster.issuer.trim_start_matches("https://")),
    );
    for subnet in &cluster.subnets {
        restorer.learn(&fixture["subnets"][&subnet.zone], &json!(subnet.id));
    }
    restorer
        .driver_identity(&fixture["provider"], &fixture["role"])
        .await;
    for group in each(&fixture["groups"]) {
        restorer.group(group).await;
    }
    for file_system in each(&fixture["fileSystems"]) {
        restorer.file_system(file_system).await;
    }
    for object in each(&fixture["objects"]) {
        restorer.object(object).await;
    }
    let pods = world.namespaced::<Pod>("kube-system");
    pods.delete_collection(
        &Default::default(),
        &kube::api::ListParams::default().labels(CONTROLLER_PODS),
    )
    .await
    .unwrap();
}

fn each(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}

fn tag_list(resource: &Value) -> Value {
    let tags = resource["Tags"].as_object().unwrap().iter();
    // AWS adds its own.
    tags.filter(|(key, _)| !key.starts_with("aws:"))
        .map(|(key, value)| json!({"Key": key, "Value": value}))
        .collect()
}

/// The fields of a description that its create call takes as they are, and its tags.
fn request(resource: &Value, fields: &[&str]) -> Value {
    let copied = fields.iter().map(|field| (*field, resource[field].clone()));
    copied.chain([("Tags", tag_list(resource))]).collect()
}

impl Restorer<'_> {
    fn learn(&mut self, old: &Value, new: &Value) {
        self.ids.insert(text(old).to_owned(), text(new).to_owned());
    }

    fn with_new_ids(&self, value: &Value) -> Value {
        let replaced =
            (self.ids.iter()).fold(value.to_string(), |text, (old, new)| text.replace(old, new));
        serde_json::from_str(&replaced).unwrap()
    }

    async fn call(&self, action: &str, params: Value) -> Value {
        self.world.by_hand(action, self.with_new_ids(&params)).await
    }

    async fn driver_identity(&self, provider: &Value, role: &Value) {
        let mut create = request(provider, &["ClientIDList"]);
        create["Url"] = json!(self.world.cluster().issuer);
        self.call("iam:CreateOpenIDConnectProvider", create).await;
        let mut create = request(role, &["RoleName", "Path"]);
        create["AssumeRolePolicyDocument"] = role["AssumeRolePolicyDocument"].to_string().into();
        self.call("iam:CreateRole", create).await;
        let attach =
            json!({"RoleName": role["RoleName"], "PolicyArn": role["AttachedPolicies"][0]});
        self.call("iam:AttachRolePolicy", attach).await;
    }

    async fn group(&mut self, group: &Value) {
        let create = json!({
            "GroupName": group["GroupName"], "Description": group["Description"], "VpcId": group["VpcId"],
            "TagSpecifications": [{"ResourceType": "security-group", "Tags": tag_list(group)}],
        });
        let created = self.call("ec2:CreateSecurityGroup", create).await;
        self.learn(&group["GroupId"], &created["GroupId"]);
        for rule in each(&group["Rules"])
            .iter()
            .filter(|it| it["IsEgress"] == false)
        {
            self.world
                .admit_by_hand(text(&created["GroupId"]), 2049, text(&rule["CidrIpv4"]))
                .await;
        }
    }

    async fn file_system(&mut self, stored: &Value) {
        // Its id is part of its access points' tokens, so it must be the same.
        let id = &stored["FileSystemId"];
        self.world
            .aws()
            .control::<Value>("next-file-system", json!({"file_system_id": id}))
            .await
            .unwrap();
        let mut create = request(
            stored,
            &[
                "CreationToken",
                "Encrypted",
                "PerformanceMode",
                "ThroughputMode",
            ],
        );
        create["Backup"] = json!(stored["Backup"] == "ENABLED");
        self.call("efs:CreateFileSystem", create).await;
        self.call(
            "efs:PutFileSystemPolicy",
            json!({"FileSystemId": id, "Policy": stored["Policy"].to_string()}),
        )
        .await;
        for target in each(&stored["MountTargets"]) {
            let create = json!({"FileSystemId": id, "SubnetId": target["SubnetId"], "SecurityGroups": target["SecurityGroups"]});
            let created = self.call("efs:CreateMountTarget", create).await;
            self.learn(&target["MountTargetId"], &created["MountTargetId"]);
        }
        for point in each(&stored["AccessPoints"]) {
            let create = request(
                point,
                &["FileSystemId", "ClientToken", "PosixUser", "RootDirectory"],
            );
            let created = self.call("efs:CreateAccessPoint", create).await;
            self.learn(&point["AccessPointId"], &created["AccessPointId"]);
        }
    }

    async fn object(&mut self, stored: &Value) {
        let mut object = self.with_new_ids(stored);
        let uid = object["metadata"].as_object_mut().unwrap().remove("uid");
        let created = self.world.apply(&object).await.unwrap();
        if let Some(uid) = uid {
            self.learn(&uid, &json!(created.uid()));
            let status = Patch::Merge(json!({"status": object["status"]}));
            let storages = self.world.efs_storages();
            storages
                .patch_status(&created.name_any(), &Default::default(), &status)
                .await
                .unwrap();
        }
    }
}
