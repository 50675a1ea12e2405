//! How the driver's pods get their role: an annotation (IRSA) or a Pod Identity association.

use std::sync::Arc;

use super::role;
use crate::model::facts::{Association, Class, PodCredentials, ServiceAccount};
use crate::model::names::{ROLE_ANNOTATION, WRITTEN_ROLE_ANNOTATION};
use crate::model::words::list;
use crate::model::{
    AnnotationChanges, AwsStep, DriverIdentity, KubeStep, Observed, Resource, Settings, World,
    names,
};
use crate::parts::classes::meaning::{effective_parameters, is_cross_account, is_for_s3};
use crate::parts::part::{Gate, Part};
use crate::parts::tags;
use crate::status::{Problem, Reason};

#[derive(Default)]
pub struct Identity {
    pub role_arn: Option<String>,
    /// What every pod should carry. `None` if that is not the operator's business.
    pub credentials: Option<PodCredentials>,
    /// What must be done before a new pod would get it.
    pub gate: Gate<'static>,
}

/// What gives the driver a role today.
pub struct Bindings {
    pub account: Option<ServiceAccount>,
    pub association: Option<Association>,
}

impl Bindings {
    pub fn read(world: &World<'_>, settings: &Settings) -> Observed<Self> {
        let Settings {
            cluster_name,
            driver_namespace: namespace,
            driver_service_account: name,
            ..
        } = settings;
        let (account, pods) = (
            world.service_account(namespace, name),
            world.driver_pods(namespace, name),
        );
        // A private cluster may have no route to EKS, so it is asked only if it is in use anyway.
        let uses_eks = settings.driver_identity == DriverIdentity::PodIdentity
            || (settings.manages_role() && settings.vpc_id.is_none());
        let association = if uses_eks
            || pods?
                .iter()
                .any(|pod| pod.credentials == PodCredentials::PodIdentity)
        {
            Arc::unwrap_or_clone(world.association(cluster_name, namespace, name)?)
        } else {
            None
        };
        Ok(Self {
            account: Arc::unwrap_or_clone(account?),
            association,
        })
    }

    pub fn annotated_role(&self) -> Option<&String> {
        self.account
            .as_ref()?
            .annotations
            .get(ROLE_ANNOTATION)
            .filter(|arn| !arn.is_empty())
    }

    pub fn own_association(&self, settings: &Settings) -> Option<&Association> {
        self.association.as_ref().filter(|association| {
            names::belongs_to_cluster(&association.tags, &settings.cluster_name)
        })
    }
}

/// An annotation is ours if we wrote that very value, or it names our own role.
pub fn has_own_annotation(account: &ServiceAccount, settings: &Settings) -> bool {
    account.annotations.get(ROLE_ANNOTATION).is_some_and(|arn| {
        account.annotations.get(WRITTEN_ROLE_ANNOTATION) == Some(arn)
            || role::is_named_like_ours(arn, settings)
    })
}

pub fn plan(
    world: &World<'_>,
    settings: &Settings,
    part: &mut Part<'_>,
) -> Result<Identity, Problem> {
    if settings.driver_identity == DriverIdentity::None {
        return Ok(Identity::default());
    }
    let bindings = Bindings::read(world, settings)?;
    let own_association = bindings.own_association(settings);
    let wants_association = settings.driver_identity == DriverIdentity::PodIdentity;

    // With both, the webhook gives a pod only the association.
    if let (Some(foreign), None) = (&bindings.association, own_association) {
        return Ok(Identity {
            role_arn: Some(foreign.role_arn.clone()),
            credentials: Some(PodCredentials::PodIdentity),
            gate: None,
        });
    }
    let annotation_is_ours = bindings
        .account
        .as_ref()
        .is_some_and(|account| has_own_annotation(account, settings));
    let foreign_role = bindings
        .annotated_role()
        .filter(|_| !(annotation_is_ours || (wants_association && own_association.is_some())));
    let is_bare = bindings.association.is_none() && bindings.annotated_role().is_none();
    if is_bare && settings.manages_role() {
        keep_working_credentials(world, settings)?;
    }
    if wants_association && foreign_role.is_none() && own_association.is_none() {
        await_agent(world, settings)?;
    }
    let (role_arn, role_gate) = match (foreign_role, &settings.driver_role_arn) {
        (Some(arn), _) | (None, Some(arn)) => (arn.clone(), None),
        (None, None) => role::plan(world, settings, part, is_switching(world, settings)?)?,
    };

    let steps_before = part.steps.len();
    let credentials = if wants_association && foreign_role.is_none() {
        let is_associated = associate(settings, part, own_association, &role_arn, role_gate);
        if let Some(account) = bindings.account.as_ref().filter(|_| annotation_is_ours) {
            part.adjust(
                annotate(settings, account, role_annotations(None)),
                (!is_associated).then_some("the association"),
            );
        }
        PodCredentials::PodIdentity
    } else {
        bind_by_annotation(settings, part, &bindings, &role_arn, role_gate);
        PodCredentials::Irsa {
            role_arn: role_arn.clone(),
        }
    };
    let gate =
        role_gate.or((part.steps.len() > steps_before).then_some("the service account's identity"));
    Ok(Identity {
        role_arn: role_gate.is_none().then_some(role_arn),
        credentials: Some(credentials),
        gate,
    })
}

/// A driver with no role of its own uses its node's. Ours would replace that, and allows less than
/// some classes need.
fn keep_working_credentials(world: &World<'_>, settings: &Settings) -> Result<(), Problem> {
    let pods = world.driver_pods(&settings.driver_namespace, &settings.driver_service_account)?;
    if pods.iter().any(|it| it.credentials != PodCredentials::None) {
        return Ok(());
    }
    // Tags, and mounts of the root to delete files, are beyond the managed policy too.
    let all_need_more = pods
        .iter()
        .any(|it| it.deletes_directories || !it.tags.trim().is_empty());
    let needs_more = |class: &Class| {
        let is_untagged = effective_parameters(&class.parameters)
            .get("enableTagging")
            .is_some_and(|it| it == "false");
        all_need_more || is_untagged || is_for_s3(class) || is_cross_account(class)
    };
    let classes = world.classes()?;
    let foreign = (classes.iter())
        .filter(|it| it.is_drivers() && it.storage().is_none() && !it.parameters.is_empty());
    let all = list(foreign.clone().map(|it| &it.name));
    match list(foreign.filter(|it| needs_more(it)).map(|it| &it.name)) {
        names if names.is_empty() && pods.is_empty() && !all.is_empty() => Err(Problem::working(
            Reason::DriverNotInstalled,
            format!(
                "Waiting for a pod of the driver's controller, whose flags show which rights the class {all} needs."
            ),
        )),
        names if names.is_empty() => Ok(()),
        names => Err(Problem::stalled(
            Reason::DriverCredentialsInUse,
            format!(
                "The driver has no role of its own, and serves the class {names}, which needs more than AmazonEFSCSIDriverPolicy allows. So its credentials are not replaced. Pass --driver-identity=none to keep them, or --driver-role-arn with a role that serves that class too."
            ),
        )),
    }
}

/// Without the agent, an association would take the driver's credentials and give it none.
fn await_agent(world: &World<'_>, settings: &Settings) -> Result<(), Problem> {
    let pods = world.driver_pods(&settings.driver_namespace, &settings.driver_service_account);
    let (agents, nodes) = (world.agent_nodes(), world.nodes());
    let (pods, agents, nodes) = (pods?, agents?, nodes?);
    let has_pod = |node: &String| pods.iter().any(|it| it.node.as_ref() == Some(node));
    let bare = nodes
        .iter()
        .filter(|it| has_pod(&it.name) && !it.is_auto_mode && !agents.contains(&it.name));
    let bare = list(bare.map(|it| &it.name));
    if bare.is_empty() {
        return Ok(());
    }
    let message = format!(
        "No Pod Identity agent is ready on {bare}, so the driver keeps the credentials that it has. {}",
        install_agent(settings)
    );
    Err(Problem::stalled(Reason::DriverCannotProvision, message))
}

pub fn install_agent(settings: &Settings) -> String {
    format!(
        "Install it: `aws eks create-addon --cluster-name {} --addon-name eks-pod-identity-agent`",
        settings.cluster_name
    )
}

/// Whether a pod still has the kind of identity that the flags do not ask for.
fn is_switching(world: &World<'_>, settings: &Settings) -> Observed<bool> {
    let pods = world.driver_pods(&settings.driver_namespace, &settings.driver_service_account)?;
    Ok(pods.iter().any(|pod| match pod.credentials {
        PodCredentials::Irsa { .. } => settings.driver_identity != DriverIdentity::Irsa,
        PodCredentials::PodIdentity => settings.driver_identity != DriverIdentity::PodIdentity,
        PodCredentials::None => false,
    }))
}

/// Our association would override the annotation, so it goes once that is in place.
fn bind_by_annotation(
    settings: &Settings,
    part: &mut Part<'_>,
    bindings: &Bindings,
    role_arn: &str,
    gate: Gate<'_>,
) {
    let is_annotated = bindings.annotated_role().is_some_and(|it| it == role_arn);
    let unannotated = bindings.account.as_ref().filter(|_| !is_annotated);
    if let Some(account) = unannotated {
        part.adjust(
            annotate(settings, account, role_annotations(Some(role_arn))),
            gate,
        );
    }
    if let Some(association) = bindings.own_association(settings) {
        let gate = gate.or(unannotated.map(|_| "the annotation"));
        part.adjust(dissociate(settings, association), gate);
    }
}

/// Tells whether the right association exists.
fn associate(
    settings: &Settings,
    part: &mut Part<'_>,
    own: Option<&Association>,
    role_arn: &str,
    gate: Gate<'_>,
) -> bool {
    if let Some(own) = own.filter(|own| own.role_arn == role_arn) {
        tags::converge(
            part,
            Resource::Association {
                arn: own.arn.clone(),
            },
            &own.tags,
            settings.cluster_tags(),
            &[],
            None,
        );
        return true;
    }
    if let Some(outdated) = own {
        part.require(dissociate(settings, outdated), gate);
    }
    let step = AwsStep::CreateAssociation {
        cluster: settings.cluster_name.clone(),
        namespace: settings.driver_namespace.clone(),
        service_account: settings.driver_service_account.clone(),
        role_arn: role_arn.to_owned(),
        tags: settings.cluster_tags(),
    };
    part.require(step, gate.or(own.map(|_| "the old association to go")));
    false
}

pub fn dissociate(settings: &Settings, association: &Association) -> AwsStep {
    AwsStep::DeleteAssociation {
        cluster: settings.cluster_name.clone(),
        association_id: association.id.clone(),
    }
}

pub fn role_annotations(role_arn: Option<&str>) -> AnnotationChanges {
    [ROLE_ANNOTATION, WRITTEN_ROLE_ANNOTATION]
        .into_iter()
        .map(|key| (key.to_owned(), role_arn.map(str::to_owned)))
        .collect()
}

pub fn annotate(
    settings: &Settings,
    account: &ServiceAccount,
    annotations: AnnotationChanges,
) -> KubeStep {
    KubeStep::AnnotateServiceAccount {
        namespace: settings.driver_namespace.clone(),
        name: settings.driver_service_account.clone(),
        version: account.version.clone(),
        annotations,
    }
}
