//! One claim's way to its volume: a finalizer, an access point, a PersistentVolume, and the
//! finalizer off again. If the claim goes or binds elsewhere midway, its access point goes too.

use efs_operator_crd::{GidRange, Owner};
use jiff::Timestamp;

use super::order::{self, Answer, Order, fault};
use super::{Ledger, Memory, Trouble, respect_observe_only, respect_observers, trouble_of};
use crate::checks::{Cause, Finding};
use crate::findings::in_words;
use crate::model::facts::{
    AccessPoint, ClaimDetails, ClaimPhase, ClaimRef, Directory, State, Volume,
};
use crate::model::{
    Attempt, AwsRead, AwsStep, KubeStep, Observed, Plan, ProvisionedVolume, Settings, Source, Step,
    World, names, timing,
};
use crate::parts::classes::meaning::canonical_permissions;
use crate::parts::part::{Part, assemble};
use crate::parts::tags;
use crate::status::Problem;

pub struct ClaimInput<'a> {
    pub claim: &'a ClaimDetails,
    pub settings: &'a Settings,
    pub ledger: &'a Ledger,
    pub memory: &'a Memory,
    pub attempts: &'a [Attempt],
    pub now: Timestamp,
}

/// If not, its plan is sure to be empty.
pub fn may_need_work(claim: &ClaimDetails) -> bool {
    !claim.held_for.is_empty() || !is_decided(claim)
}

/// Whether it will never again ask for a volume. Neither cause can be undone.
fn is_decided(claim: &ClaimDetails) -> bool {
    claim.deleting || claim.volume.is_some()
}

pub fn plan_claim(input: &ClaimInput<'_>, source: &dyn Source) -> Plan<Option<Trouble>> {
    let world = &World::new(source);
    let (planner, mut part) = (Planner { world, input }, Part::new(input.attempts));
    let refusal = part.section(|part| planner.plan(part)).flatten();
    let refusal = refusal.map(|it| Trouble {
        cause: it.reason.into(),
        message: in_words(&it),
    });
    // Until Kubernetes has asked, the claim may be anyone's.
    let is_ours = input.claim.asks_operator || !input.claim.held_for.is_empty();
    let trouble = refusal.or(trouble_of(&part).filter(|_| is_ours));
    if trouble.is_some() {
        part.expire_at(timing::after(input.now, timing::BETWEEN_REMINDERS));
    }
    assemble(world, [part], trouble)
}

struct Planner<'a> {
    world: &'a World<'a>,
    input: &'a ClaimInput<'a>,
}

/// With why the claim is refused, if it is.
type Planned = Result<Option<Finding>, Problem>;

impl Planner<'_> {
    fn plan(&self, part: &mut Part<'_>) -> Planned {
        let claim = self.input.claim;
        if is_decided(claim) {
            if let Some(file_system_id) = claim.held_for.first() {
                respect_observers(self.world, file_system_id)?;
                self.conclude(part, file_system_id)?;
            }
            return Ok(None);
        }
        let order = match order::judge(self.world, claim)? {
            Answer::NotDue => return Ok(None),
            Answer::Refused(finding) => return Ok(Some(finding)),
            Answer::Accepted(order) => order,
        };
        respect_observe_only(&order.storage)?;
        let is_its = |it: &Volume| (it.claim.iter()).any(|it| it.uid.as_ref() == Some(&claim.uid));
        match self.volume()? {
            None => self.provision(part, &order),
            // Kubernetes binds it next.
            Some(volume) if is_its(&volume) => Ok(None),
            Some(volume) => Ok(Some(fault(
                Cause::VolumeTaken,
                format!(
                    "The PersistentVolume {} is not for this claim, which needs that name.",
                    volume.name
                ),
                "Delete the claim, which holds no files yet, and create it again.",
            ))),
        }
    }

    fn provision(&self, part: &mut Part<'_>, order: &Order) -> Planned {
        let (claim, file_system_id) = (self.input.claim, order.file_system_id.clone());
        let id = self.access_point_id(&file_system_id)?;
        let found = id
            .as_ref()
            .map(|id| self.access_point(id))
            .transpose()?
            .flatten();
        let next = match (id, found) {
            (_, Some(found)) if found.state.is_usable() => {
                let volume = self.wanted_volume(order, &found)?;
                KubeStep::ProvisionVolume { volume }.into()
            }
            // No volume has it yet, so nothing is lost by making it again.
            (_, Some(found)) if found.state == State::Error => {
                let access_point_id = found.id;
                AwsStep::DeleteAccessPoint {
                    file_system_id: file_system_id.clone(),
                    access_point_id,
                }
                .into()
            }
            (Some(id), found) if found.is_some() || self.input.now < self.shown_by() => {
                part.wait(
                    Problem::blocked("the access point"),
                    AwsRead::AccessPoint { id },
                );
                return Ok(None);
            }
            _ => match self.creation(order)? {
                Some(step) => Step::from(step),
                None => return Ok(Some(self.await_free_gid(part, order))),
            },
        };
        let is_held = claim.held_for.contains(&file_system_id);
        if !is_held {
            let (claim, version) = (self.reference(), claim.version());
            part.require(
                KubeStep::HoldClaim {
                    claim,
                    version,
                    file_system_id,
                },
                None,
            );
        }
        part.require(next, (!is_held).then_some("the finalizer"));
        Ok(None)
    }

    /// `None` if no GID is free.
    fn creation(&self, order: &Order) -> Observed<Option<AwsStep>> {
        let ClaimInput {
            claim,
            settings,
            ledger,
            ..
        } = self.input;
        let (id, spec) = (&order.file_system_id, &order.spec);
        let (token, listed) = (
            names::claim_token(&claim.uid, id),
            self.world.access_points(id)?,
        );
        let from_range = || {
            let key = (&*settings.cluster_name, &**id, &*token);
            let gid = ledger.choose(key, spec.gid_range(), &listed, self.input.now)?;
            Some(Owner { uid: gid, gid })
        };
        let owner = order.owner.or_else(from_range);
        Ok(
            owner.map(|Owner { uid, gid }| AwsStep::ProvisionAccessPoint {
                file_system_id: id.clone(),
                token: token.clone(),
                directory: Directory {
                    path: order.path.clone(),
                    uid,
                    gid,
                    secondary_gids: Default::default(),
                    permissions: canonical_permissions(spec.directory_perms()).to_owned(),
                },
                tags: tags::for_claim(settings, &order.storage, &claim.namespace, &claim.name),
            }),
        )
    }

    fn await_free_gid(&self, part: &mut Part<'_>, order: &Order) -> Finding {
        part.expire_at(timing::after(
            self.input.now,
            timing::BETWEEN_LOOKS_FOR_A_GID,
        ));
        let GidRange { start, end } = order.spec.gid_range();
        fault(
            Cause::GidRangeFull,
            format!(
                "All the GIDs {start}-{end} of the class {} are taken.",
                order.class.name
            ),
            &format!(
                "Widen its gidRange in the EfsStorage {}, or give the claim an owner with the annotation {}.",
                order.storage.name,
                names::OWNER_ANNOTATION
            ),
        )
    }

    fn wanted_volume(&self, order: &Order, found: &AccessPoint) -> Observed<ProvisionedVolume> {
        let (claim, class, id) = (self.input.claim, &order.class, &order.file_system_id);
        let zone = match class.parameters.contains_key("enforceZoneAffinity") {
            true => (self.world.file_system(id)?.iter()).find_map(|it| it.zone.clone()),
            false => None,
        };
        // The kubelet passes on only the first, and the driver refuses this one.
        let mut access_modes = claim.terms.access_modes.clone();
        access_modes.sort_by_key(|it| it == "ReadOnlyMany");
        Ok(ProvisionedVolume {
            name: names::provisioned_volume(&claim.uid),
            class: class.name.clone(),
            handle: format!("{id}::{}", found.id),
            bytes: claim.terms.bytes,
            access_modes,
            reclaim_policy: class.reclaim_policy,
            mount_options: class.mount_options.clone(),
            zone,
            claim: self.reference(),
        })
    }

    /// Takes a finalizer off, once the access point has passed to a volume or is gone.
    fn conclude(&self, part: &mut Part<'_>, file_system_id: &str) -> Observed<()> {
        let claim = self.input.claim;
        let release = |is_abandoned| KubeStep::ReleaseClaim {
            claim: self.reference(),
            version: claim.version(),
            file_system_id: file_system_id.to_owned(),
            is_abandoned,
        };
        let names_it = claim.volume == Some(names::provisioned_volume(&claim.uid));
        let is_binding = names_it && claim.phase == ClaimPhase::Pending && !claim.deleting;
        let has_passed = match self.volume()? {
            Some(volume) => volume.is_operators() && volume.source.target() == Some(file_system_id),
            // Whoever removed the volume of a Bound claim may mean to make it again.
            None => names_it && claim.phase != ClaimPhase::Pending,
        };
        if has_passed {
            // A write now would only make the binder's fail.
            part.require(
                release(false),
                is_binding.then_some("Kubernetes to bind it"),
            );
            return Ok(());
        }
        let id = self.access_point_id(file_system_id)?;
        let found = id.map(|id| self.access_point(&id)).transpose()?.flatten();
        match found.filter(|it| !it.state.is_going()) {
            Some(found) if !self.world.volumes_through(&found.id)?.is_empty() => {
                part.require(release(false), None);
            }
            Some(AccessPoint { id, state, .. }) if state.is_busy() => {
                part.wait(
                    Problem::blocked("the access point"),
                    AwsRead::AccessPoint { id },
                );
            }
            Some(found) => {
                let (file_system_id, access_point_id) = (file_system_id.to_owned(), found.id);
                part.require(
                    AwsStep::DeleteAccessPoint {
                        file_system_id,
                        access_point_id,
                    },
                    None,
                );
            }
            None if self.input.now < self.shown_by() => part.expire_at(self.shown_by()),
            None => _ = part.require(release(true), None),
        }
        Ok(())
    }

    /// Until then, AWS may yet show an access point that was asked for.
    fn shown_by(&self) -> Timestamp {
        timing::after(
            self.input.memory.quiet_since,
            timing::BEFORE_DELETING_HALF_MADE,
        )
    }

    fn access_point_id(&self, file_system_id: &str) -> Observed<Option<String>> {
        let token = names::claim_token(&self.input.claim.uid, file_system_id);
        if let Some(id) = self.input.memory.access_point(&token) {
            return Ok(Some(id.to_owned()));
        }
        let listed = self.world.access_points(file_system_id)?;
        let found = listed.iter().filter(|it| it.was_provisioned_with(&token));
        Ok(found
            .min_by_key(|it| it.state.is_going())
            .map(|it| it.id.clone()))
    }

    fn access_point(&self, id: &str) -> Observed<Option<AccessPoint>> {
        Ok(self.world.access_point(id)?.as_ref().clone())
    }

    fn volume(&self) -> Observed<Option<Volume>> {
        let name = names::provisioned_volume(&self.input.claim.uid);
        Ok(self.world.volume(&name)?.as_ref().clone())
    }

    fn reference(&self) -> ClaimRef {
        let claim = self.input.claim;
        ClaimRef {
            namespace: claim.namespace.clone(),
            name: claim.name.clone(),
            uid: Some(claim.uid.clone()),
        }
    }
}
