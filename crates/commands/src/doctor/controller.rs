//! The driver's controller: its pods and their flags.

use super::exam::Exam;
use efs_operator_planner::model::Observed;
use efs_operator_planner::model::facts::{PluginPod, Tags};
use std::mem::take;

/// The namespace and name of the controller's service account.
pub fn account<'a>(exam: &Exam<'a>) -> (&'a str, &'a str) {
    let settings = exam.settings;
    (&settings.driver_namespace, &settings.driver_service_account)
}

pub const SUBJECT: &str = "EFS CSI driver";

pub fn controller_pods(exam: &Exam<'_>) -> Observed<Vec<PluginPod>> {
    let pods = exam.world.plugin_pods()?;
    let ours = pods.iter().filter(|it| {
        let own = (it.namespace.as_str(), it.service_account.as_str());
        it.is_controller && !it.pod.deleting && own == account(exam)
    });
    Ok(ours.cloned().collect())
}

/// The arguments of one container, in each of the controller's pods.
pub fn arguments(exam: &Exam<'_>, container: &str) -> Observed<Vec<Vec<String>>> {
    let pods = controller_pods(exam)?.into_iter();
    Ok(pods
        .filter_map(|mut it| it.arguments.remove(container))
        .collect())
}

pub fn deletes_directories(exam: &Exam<'_>) -> Observed<bool> {
    Ok(
        efs_operator_planner::parts::driver::deletes_directories(exam.world, exam.settings)?
            == Some(true),
    )
}

pub fn withholds_claim_names(exam: &Exam<'_>) -> Observed<bool> {
    let passes = |it: &String| {
        matches!(
            &**it,
            "--extra-create-metadata" | "--extra-create-metadata=true"
        )
    };
    Ok((arguments(exam, "csi-provisioner")?.iter()).any(|all| !all.iter().any(passes)))
}

/// What the controller's `--tags` adds to each access point.
pub fn extra_tags(exam: &Exam<'_>) -> Observed<Tags> {
    Ok((arguments(exam, "efs-plugin")?.iter())
        .flat_map(|all| tags_in(all))
        .collect())
}

/// The flag holds `key:value` pairs between spaces; a backslash escapes a space or a colon.
pub fn tags_in<'a>(arguments: &'a [String]) -> Tags {
    let value = |(index, word): (usize, &'a String)| match word.trim_start_matches('-') {
        "tags" => arguments.get(index + 1).map(String::as_str),
        flag => flag.strip_prefix("tags="),
    };
    let text = arguments
        .iter()
        .enumerate()
        .find_map(value)
        .unwrap_or_default();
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

    #[test]
    fn the_tags_flag_is_read_in_each_spelling() {
        let read = |words: &[&str]| {
            let words: Vec<String> = words.iter().map(ToString::to_string).collect();
            format!("{:?}", tags_in(&words))
        };
        assert_eq!(
            read(&["--v=2", "--tags=a:1 b:2"]),
            r#"{"a": "1", "b": "2"}"#
        );
        assert_eq!(
            read(&["--tags", r"org\:cost\ centre:7"]),
            r#"{"org:cost centre": "7"}"#
        );
        assert_eq!(read(&["--tags=", "--endpoint=unix:///csi"]), "{}");
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn escaped_tags_come_back(tags in proptest::collection::btree_map("[a-zé =:']{1,6}", "[a-z =:]{0,6}", 0..4)) {
            let escaped = |text: &str| text.replace(' ', r"\ ").replace(':', r"\:");
            let pairs: Vec<_> = tags.iter().map(|(key, value)| format!("{}:{}", escaped(key), escaped(value))).collect();
            let (text, flag) = (pairs.join(" "), "--tags".to_owned());
            prop_assert_eq!(&tags_in(&[format!("{flag}={text}")]), &tags);
            prop_assert_eq!(&tags_in(&[flag, text]), &tags);
        }
    }
}
