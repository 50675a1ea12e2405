//! Plans as a person reads them.

use efs_operator_commands::preview::{ObjectChange, Preview, StoragePreview};
use efs_operator_planner::model::{PlannedStep, Step};

use super::terminal::{plain, style};

pub fn preview(preview: &Preview) -> String {
    let mut sections: Vec<String> = preview.storages.iter().map(storage).collect();
    if !preview.driver_steps.is_empty() {
        let title = style("The EFS CSI driver").bold();
        sections.push(format!("{title}\n{}", steps(&preview.driver_steps)));
    }
    let [add, change, remove] = ['+', '~', '-'].map(|wanted| {
        let steps = preview.steps();
        steps.filter(|it| sign(&it.step) == wanted).count()
    });
    sections.push(match (preview.unknown.is_empty(), preview.has_changes()) {
        (false, _) => "This plan is incomplete.".to_owned(),
        (true, false) => "No changes.".to_owned(),
        (true, true) => format!("{add} to add, {change} to change, {remove} to remove."),
    });
    sections.join("\n")
}

fn storage(storage: &StoragePreview) -> String {
    let title = style(format!("EfsStorage {}", storage.name)).bold();
    let state = match storage.object {
        ObjectChange::Created => " (new)",
        ObjectChange::Changed => " (its spec changes)",
        ObjectChange::Unchanged => "",
    };
    let mut text = format!("{title}{state}\n{}", steps(&storage.steps));
    for (label, all) in [
        (style("warning").yellow(), &storage.warnings),
        (style("not ready").red(), &storage.stalls),
    ] {
        for one in all {
            text += &format!("  {label} {}: {}\n", one.reason, plain(&one.message));
        }
    }
    text
}

/// A line for each, and one more for its note.
fn steps(steps: &[PlannedStep]) -> String {
    let mut text = String::new();
    for planned in steps {
        let sign = match sign(&planned.step) {
            '+' => style('+').green(),
            '-' => style('-').red(),
            other => style(other).yellow(),
        };
        text += &format!("  {sign} {}", plain(&planned.step));
        if let Some(first) = &planned.waits_for {
            text += &style(format!(" (waits for {first})")).dim().to_string();
        }
        if let Some(note) = &planned.note {
            text += &format!("\n      {}", plain(note));
        }
        text.push('\n');
    }
    text
}

/// Each on a new line, after its label.
pub fn labelled(label: &str, texts: &[String]) -> String {
    let line = |text| format!("\n{} {}", style(label).yellow(), plain(text));
    texts.iter().map(line).collect()
}

fn sign(step: &Step) -> char {
    let begins = |verbs: &[&str]| verbs.iter().any(|verb| step.name().starts_with(verb));
    if begins(&["Create", "Authorize", "Attach"]) {
        '+'
    } else if begins(&["Delete", "Revoke", "Detach", "Evict"]) {
        '-'
    } else {
        '~'
    }
}

#[cfg(test)]
mod tests {
    use efs_operator_crd::Warning;

    use super::*;

    #[test]
    fn foreign_text_cannot_steer_the_terminal_or_forge_a_line() {
        let message = "a\u{1b}[2J\nNo changes.".to_owned();
        let object = StoragePreview {
            name: "shared".to_owned(),
            object: ObjectChange::Unchanged,
            steps: Vec::new(),
            warnings: Vec::new(),
            stalls: vec![Warning {
                reason: "StorageClassConflict".to_owned(),
                message: message.clone(),
            }],
        };
        for text in [storage(&object), labelled("caution:", &[message])] {
            assert!(text.contains("a [2J No changes."), "{text:?}");
        }
    }
}
