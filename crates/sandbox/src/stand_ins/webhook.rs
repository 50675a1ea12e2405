//! EKS's pod identity webhook: a new pod gets the credentials of its service account.

use std::collections::HashMap;
use std::fmt::Debug;
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use axum::extract::State;
use axum::serve::Listener;
use axum::{Json, Router, routing};
use k8s_openapi::ByteString;
use k8s_openapi::api::admissionregistration::v1::MutatingWebhookConfiguration;
use k8s_openapi::api::core::v1::{Pod, ServiceAccount};
use kube::api::PostParams;
use kube::{Api, Resource, ResourceExt};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::StandIns;
use super::credentials::{IRSA_VARIABLE, POD_IDENTITY_VARIABLE};
use super::tls::TlsListener;
use crate::aws::REGION;
use crate::background::{self, Task};
use crate::{Lock, Sandbox, manifests, wait};

const NAME: &str = "pod-identity-webhook";
/// The name of an object that is only ever created as a dry run, to see that the webhook is in place.
const PROBE: &str = "identity-webhook-probe";

pub async fn start(stand_ins: Arc<StandIns>) -> Result<Task> {
    let (listener, certificate) = TlsListener::bind().await?;
    let configuration = json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "MutatingWebhookConfiguration",
        "metadata": {"name": NAME},
        "webhooks": [{
            "name": "iam-for-pods.amazonaws.com",
            "clientConfig": {
                "url": format!("https://{}/", listener.local_addr()?),
                "caBundle": ByteString(certificate.into()),
            },
            "rules": [{"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]}],
            "admissionReviewVersions": ["v1"],
            "sideEffects": "NoneOnDryRun",
            // EKS's fails open. Here a pod comes up bare only when a test asks for that.
            "failurePolicy": "Fail",
            "timeoutSeconds": 30,
        }],
    });
    let client = stand_ins.client.clone();
    // The API server's idle connections must not keep the sandbox alive.
    let router = Router::new()
        .route("/", routing::post(review))
        .with_state((Arc::downgrade(&stand_ins), Arc::default()));
    let task = background::spawn(axum::serve(listener, router).into_future());
    manifests::apply(&client, &configuration).await?;

    let probe = json!({"metadata": {"name": PROBE}, "spec": {"containers": [{"name": "probe", "image": "probe"}]}});
    until_called(Api::<Pod>::namespaced(client, "default"), probe).await?;
    Ok(task)
}

impl Sandbox {
    /// Stands for a policy engine, which makes the changes in [`super::Behaviour::mutations`].
    pub async fn install_mutating_webhook(&self) -> Result<()> {
        let all = self.all::<MutatingWebhookConfiguration>();
        let mut configuration = json!(all.get(NAME).await?);
        configuration["metadata"] = json!({"name": "policy-engine"});
        configuration["webhooks"][0]["rules"] = json!([{
            "operations": ["CREATE", "UPDATE"], "apiGroups": ["*"], "apiVersions": ["v1"],
            "resources": ["storageclasses", "persistentvolumes", "persistentvolumeclaims", "serviceaccounts"],
        }]);
        self.apply(&configuration).await?;
        let accounts = self.namespaced::<ServiceAccount>("default");
        until_called(accounts, json!({"metadata": {"name": PROBE}})).await
    }
}

async fn until_called<K>(api: Api<K>, probe: Value) -> Result<()>
where
    K: Resource + Clone + Debug + DeserializeOwned + Serialize,
{
    let probe: K = serde_json::from_value(probe)?;
    let dry_run = PostParams {
        dry_run: true,
        field_manager: None,
    };
    wait::until("the API server to call the webhook", || async {
        let created = api.create(&dry_run, &probe).await;
        Ok(created
            .is_ok_and(|it| it.labels().contains_key(PROBE))
            .then_some(()))
    })
    .await
}

/// By namespace and service account.
type Caches = Mutex<HashMap<(String, String), Cache>>;

#[derive(Default)]
struct Cache {
    injection: Option<Injection>,
    stale_since: Option<Instant>,
}

impl Cache {
    fn read(&mut self, due: Option<Injection>, lag: Duration) -> Option<Injection> {
        if due == self.injection
            || self.stale_since.get_or_insert_with(Instant::now).elapsed() >= lag
        {
            (self.injection, self.stale_since) = (due, None);
        }
        self.injection.clone()
    }
}

async fn review(
    State((stand_ins, caches)): State<(Weak<StandIns>, Arc<Caches>)>,
    Json(mut review): Json<Value>,
) -> Json<Value> {
    let Some(stand_ins) = stand_ins.upgrade() else {
        return Json(Value::Null);
    };
    let request = review["request"].take();
    let mut response = json!({"uid": request["uid"], "allowed": true});
    match mutation(&stand_ins, &caches, &request).await {
        Ok(Some(patch)) => {
            response["patchType"] = "JSONPatch".into();
            response["patch"] = json!(ByteString(patch.to_string().into()));
        }
        Ok(None) => {}
        Err(error) => {
            stand_ins.note("webhook", &error);
            response["allowed"] = false.into();
        }
    }
    review["response"] = response;
    Json(review)
}

async fn mutation(stand_ins: &StandIns, caches: &Caches, request: &Value) -> Result<Option<Value>> {
    if request["name"] == PROBE {
        return Ok(Some(
            json!([{"op": "add", "path": "/metadata/labels", "value": {PROBE: ""}}]),
        ));
    }
    let resource = request["resource"]["resource"].as_str().unwrap_or_default();
    if resource != "pods" {
        return Ok(stand_ins
            .behaviour
            .locked()
            .mutations
            .get(resource)
            .cloned());
    }
    let mut spec = request["object"]["spec"].clone();
    let namespace = request["namespace"]
        .as_str()
        .context("the pod has no namespace")?;
    let account = spec["serviceAccountName"].as_str().unwrap_or("default");
    let due = Injection::due(stand_ins, namespace, account).await?;
    let (mut behaviour, mut caches) = (stand_ins.behaviour.locked(), caches.locked());
    let cache = caches
        .entry((namespace.into(), account.into()))
        .or_default();
    let Some(injection) = cache.read(due, behaviour.identity_lag) else {
        return Ok(None);
    };
    if behaviour.bare_pods > 0 && request["dryRun"] != true {
        behaviour.bare_pods -= 1;
        return Ok(None);
    }
    injection.apply(&mut spec);
    Ok(Some(
        json!([{"op": "replace", "path": "/spec", "value": spec}]),
    ))
}

#[derive(Clone, PartialEq)]
struct Injection {
    variable: (&'static str, String),
    token_variable: &'static str,
    volume: &'static str,
    folder: &'static str,
    file: &'static str,
    audience: &'static str,
}

impl Injection {
    /// An association beats the annotation.
    async fn due(stand_ins: &StandIns, namespace: &str, account: &str) -> Result<Option<Self>> {
        let StandIns {
            aws,
            cluster,
            client,
            ..
        } = stand_ins;
        if aws
            .associated_role(&cluster.name, namespace, account)
            .await?
            .is_some()
        {
            return Ok(Some(Self {
                variable: (
                    POD_IDENTITY_VARIABLE,
                    "http://169.254.170.23/v1/credentials".into(),
                ),
                token_variable: "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
                volume: "eks-pod-identity-token",
                folder: "/var/run/secrets/pods.eks.amazonaws.com/serviceaccount",
                file: "eks-pod-identity-token",
                audience: "pods.eks.amazonaws.com",
            }));
        }
        let account = Api::<ServiceAccount>::namespaced(client.clone(), namespace)
            .get(account)
            .await?;
        let role = account.annotations().get("eks.amazonaws.com/role-arn");
        Ok(role.map(|role| Self {
            variable: (IRSA_VARIABLE, role.clone()),
            token_variable: "AWS_WEB_IDENTITY_TOKEN_FILE",
            volume: "aws-iam-token",
            folder: "/var/run/secrets/eks.amazonaws.com/serviceaccount",
            file: "token",
            audience: "sts.amazonaws.com",
        }))
    }

    fn apply(self, spec: &mut Value) {
        let variables = [
            ("AWS_STS_REGIONAL_ENDPOINTS", "regional".to_owned()),
            ("AWS_DEFAULT_REGION", REGION.to_owned()),
            ("AWS_REGION", REGION.to_owned()),
            self.variable,
            (
                self.token_variable,
                format!("{}/{}", self.folder, self.file),
            ),
        ];
        for container in spec["containers"].as_array_mut().into_iter().flatten() {
            for (name, value) in &variables {
                add_unless_named(&mut container["env"], json!({"name": name, "value": value}));
            }
            let mount = json!({"name": self.volume, "mountPath": self.folder, "readOnly": true});
            add_unless_named(&mut container["volumeMounts"], mount);
        }
        let token =
            json!({"audience": self.audience, "expirationSeconds": 86400, "path": self.file});
        let volume = json!({"name": self.volume, "projected": {"sources": [{"serviceAccountToken": token}]}});
        add_unless_named(&mut spec["volumes"], volume);
    }
}

fn add_unless_named(list: &mut Value, item: Value) {
    match list.as_array_mut() {
        Some(items) if items.iter().any(|it| it["name"] == item["name"]) => {}
        Some(items) => items.push(item),
        None => *list = json!([item]),
    }
}
