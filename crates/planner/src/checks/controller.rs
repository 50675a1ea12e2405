//! The driver's controller: its pods and their flags.

use std::mem::take;

use jiff::SignedDuration;

use super::Cause;
use super::exam::Exam;
use super::report::Findings;
use crate::model::Observed;
use crate::model::facts::{DriverPod, Tags};
use crate::model::words::list;
use crate::parts::driver;

/// A pod that ran out of memory longer ago than this has been given enough, or is seldom short.
const RECENTLY: SignedDuration = SignedDuration::from_hours(1);

/// The namespace and name of the controller's service account.
pub fn account<'a>(exam: &Exam<'a>) -> (&'a str, &'a str) {
    let settings = exam.settings;
    (&settings.driver_namespace, &settings.driver_service_account)
}

pub const SUBJECT: &str = "EFS CSI driver";

pub fn controller_pods(exam: &Exam<'_>) -> Observed<Vec<DriverPod>> {
    let (namespace, name) = account(exam);
    let pods = exam.world.driver_pods(namespace, name)?;
    Ok(pods.iter().filter(|it| !it.deleting).cloned().collect())
}

pub fn deletes_directories(exam: &Exam<'_>) -> Observed<bool> {
    Ok(driver::deletes_directories(exam.world, exam.settings)? == Some(true))
}

/// What the controller's `--tags` adds to each access point.
pub fn extra_tags(exam: &Exam<'_>) -> Observed<Tags> {
    Ok((controller_pods(exam)?.iter())
        .flat_map(|pod| tags_in(&pod.tags))
        .collect())
}

/// `value` is the chart's value that sets the pods' resources.
pub fn check_memory<'a>(
    exam: &Exam<'_>,
    found: &mut Findings,
    pods: impl IntoIterator<Item = &'a DriverPod>,
    value: &str,
) {
    let killed = (pods.into_iter()).filter_map(|pod| Some((pod, pod.out_of_memory.as_deref()?)));
    let killed: Vec<_> = killed
        .filter(|(_, end)| end.at.is_none_or(|at| exam.is_within(RECENTLY, at)))
        .collect();
    if let Some((_, worst)) = killed.iter().max_by_key(|(_, end)| end.restarts) {
        let message = format!(
            "The container {} of {} was killed for lack of memory, and what it was doing failed. It has restarted {} times.",
            worst.container,
            list(killed.iter().map(|(pod, _)| &pod.name)),
            worst.restarts,
        );
        let cure = match &worst.limit {
            Some(limit) => {
                format!("Raise its memory limit of {limit}, in the driver's value {value}.")
            }
            None => format!(
                "It has no limit, so its node ran short: give it a memory request, in the driver's value {value}."
            ),
        };
        found.warn(Cause::DriverOutOfMemory, message, cure);
    }
}

/// The flag holds `key:value` pairs between spaces; a backslash escapes a space or a colon.
fn tags_in(text: &str) -> Tags {
    let (mut tags, mut fields) = (Tags::new(), Vec::new());
    let mut field = String::new();
    let mut characters = text.chars().chain([' ']).peekable();
    while let Some(character) = characters.next() {
        match character {
            '\\' => field.push(characters.next_if(|it| " :".contains(*it)).unwrap_or('\\')),
            ':' => fields.push(take(&mut field)),
            ' ' => {
                fields.push(take(&mut field));
                if let [key, value, ..] = &take(&mut fields)[..] {
                    tags.insert(key.clone(), value.clone());
                }
            }
            other => field.push(other),
        }
    }
    tags
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn escaped_tags_come_back(tags in proptest::collection::btree_map("[a-zé =:']{1,6}", "[a-z =:]{0,6}", 0..4)) {
            let escaped = |text: &str| text.replace(' ', r"\ ").replace(':', r"\:");
            let pairs: Vec<_> = tags.iter().map(|(key, value)| format!("{}:{}", escaped(key), escaped(value))).collect();
            prop_assert_eq!(tags_in(&pairs.join(" ")), tags);
        }
    }
}
