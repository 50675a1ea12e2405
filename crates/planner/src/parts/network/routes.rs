//! Which ways an object's mounts take to their mount targets.

use crate::model::facts::Volume;
use crate::mounts::{Mount, Route};
use crate::parts::context::Context;

/// Whether a claim, a class or one of its volumes takes such a route. One that cannot be read may.
pub fn any(cx: &Context<'_>, is_it: impl Fn(&Route) -> bool) -> bool {
    let classes = cx.spec.storage_classes(cx.name);
    // A volume keeps the options that it was made with.
    let is_volumes = |it: &Volume| it.bound && is_it(&Mount::of(it).route);
    (cx.has_claims() && is_it(&Route::OwnZone))
        || (classes.iter()).any(|it| is_it(&Mount::of_class(&it.mount_options).route))
        || classes.iter().any(|class| {
            let volumes = cx.world.volumes_in_class(&class.name);
            volumes.map_or(true, |all| all.iter().any(is_volumes))
        })
}
