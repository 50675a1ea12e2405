//! The results as Markdown, and the targets that they miss. A target is judged by the worst run.

use std::collections::BTreeSet;

use crate::create::Run;
use crate::results::{Results, most};
use crate::stage::Cost;
use crate::{churn, claims, files, fleet, instant, terraform};

/// The published page has the figures alone.
pub fn render(results: &Results, with_targets: bool) -> String {
    let (instant, create, terraform) = (&results.instant, &results.create, &results.terraform);
    let instant = instant.as_ref().map(|it| &it.figures);
    let create = create.as_ref().map_or(&[][..], |it| &it.figures);
    let terraform = terraform.as_ref().map(|it| &it.figures);
    let sections = [
        Some(one_object(instant, create, terraform, with_targets)),
        results
            .fleet
            .as_ref()
            .map(|it| fleets(&it.figures, with_targets)),
        results
            .claims
            .as_ref()
            .map(|it| claims(&it.figures, with_targets)),
        results.files.as_ref().map(|it| files(&it.figures)),
        results.churn.as_ref().map(|it| churn(&it.figures)),
        Some(conditions(results)),
    ];
    sections
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join("\n")
}

#[derive(Clone, Copy)]
enum Target {
    None,
    AtMost(f64),
    Under(f64),
}

/// One measure: its name, unit and decimals, the operator's target, and each column's values.
struct Row(&'static str, (&'static str, usize), Target, Vec<Vec<f64>>);

const COUNT: (&str, usize) = ("", 0);
const MEAN_COUNT: (&str, usize) = ("", 1);
const SECONDS: (&str, usize) = (" s", 0);
const EXACT_SECONDS: (&str, usize) = (" s", 2);
const MIB: (&str, usize) = (" MiB", 1);

impl Row {
    /// `judged` is the columns that the target applies to.
    fn cells(&self, judged: usize) -> Vec<String> {
        let Self(name, (unit, decimals), target, columns) = self;
        let range = |values: &Vec<f64>| {
            let ends = [f64::min, f64::max].map(|pick| values.iter().copied().reduce(pick));
            match ends.map(|end| end.map(|value| format!("{value:.decimals$}"))) {
                [Some(low), Some(high)] if low == high => format!("{high}{unit}"),
                [Some(low), Some(high)] => format!("{low}–{high}{unit}"),
                _ => String::new(),
            }
        };
        let values = columns[..judged].concat();
        let worst = most(values.iter().copied());
        let verdict = |holds| match holds {
            _ if values.is_empty() => "not measured",
            true => "met",
            false => "**missed**",
        };
        let target = match *target {
            Target::None => String::new(),
            Target::AtMost(limit) => format!("at most {limit}{unit}: {}", verdict(worst <= limit)),
            Target::Under(limit) => format!("under {limit}{unit}: {}", verdict(worst < limit)),
        };
        let figures = columns.iter().map(range);
        [name.to_string()]
            .into_iter()
            .chain(figures)
            .chain([target])
            .collect()
    }
}

#[rustfmt::skip]
fn one_object(instant: Option<&instant::Figures>, runs: &[Run], terraform: Option<&terraform::Figures>, with_targets: bool) -> String {
    use Target::*;
    let runs = [runs, terraform.map_or(&[], |it| &it.runs)];
    let instants = [instant.map_or(&[][..], |it| &it.runs), terraform.map_or(&[], |it| &it.instant)];
    let of_runs = |pick: fn(&Run) -> f64| runs.map(|all| all.iter().map(pick).collect()).to_vec();
    let of_instants = |pick: fn(&Cost) -> f64| instants.map(|all| all.iter().map(pick).collect()).to_vec();
    let singly = |values: [Option<f64>; 2]| values.map(Vec::from_iter).to_vec();
    let peaks = of_runs(|run| run.cost.peak_mib).into_iter().zip(of_instants(|cost| cost.peak_mib));
    let rows = [
        Row("The floor: what AWS itself takes", SECONDS, None, of_runs(|run| run.floor)),
        Row("Apply to Ready, over the floor", (" s", 1), None, of_runs(|run| run.cost.seconds - run.floor)),
        Row("The same, as a multiple of the floor", ("×", 3), AtMost(1.03), of_runs(Run::ratio)),
        Row("Apply to Ready with an instant AWS", EXACT_SECONDS, None, of_instants(|cost| cost.seconds)),
        Row("The same, replacing the driver's pods too", EXACT_SECONDS, None, singly([instant.map(|it| it.with_eviction.seconds), Option::None])),
        Row("AWS calls to create, polling included", COUNT, None, of_runs(|run| run.cost.calls.count())),
        Row("AWS calls for one check at rest", COUNT, None, singly([instant.map(|it| it.rest.own_calls + it.rest.shared_calls), terraform.map(|it| it.calls_per_check)])),
        Row("Peak memory", MIB, AtMost(48.0), peaks.map(|(slow, instant)| [slow, instant].concat()).collect()),
    ];
    let header = ["", "efs-operator", "Terraform"].map(String::from);
    judged_table("One object", header.into(), &rows, 1, with_targets)
}

#[rustfmt::skip]
fn fleets(fleets: &[fleet::Figures], with_targets: bool) -> String {
    use Target::*;
    let all = |pick: &dyn Fn(&fleet::Figures) -> Vec<f64>| fleets.iter().map(pick).collect();
    let each = |pick: fn(&fleet::Figures) -> f64| all(&|it| vec![pick(it)]);
    let slopes = fleets.array_windows().map(|[a, b]| vec![(b.peak_mib - a.peak_mib) / (b.objects as f64 - a.objects as f64)]);
    let growth = [Vec::new()].into_iter().chain(slopes);
    let rows = [
        Row("Nodes", COUNT, None, each(|it| it.nodes as f64)),
        Row("PersistentVolumes, each with an access point and a record", COUNT, None, each(|it| it.volumes as f64)),
        Row("All applied at once, to all Ready", SECONDS, AtMost(900.0), each(|it| most(it.rush.ready_seconds.clone()))),
        Row("AWS calls for that, per object", COUNT, None, each(|it| it.rush.calls.count() / it.objects as f64)),
        Row("Of those, throttled", (" %", 0), None, each(|it| 100.0 * it.rush.throttled as f64 / it.rush.calls.count())),
        Row("Processor time for that, per object", (" ms", 0), None, each(|it| 1000.0 * it.rush.cpu_seconds / it.objects as f64)),
        Row("A class deleted just after a restart, until it is back", (" s", 1), AtMost(10.0), each(|it| it.repair_seconds)),
        Row("A new object, to its `CreateFileSystem`", EXACT_SECONDS, AtMost(2.0), all(&|it| it.new_object_seconds.clone())),
        Row("An edit, to its `TagResource`", EXACT_SECONDS, AtMost(2.0), all(&|it| it.edit_seconds.clone())),
        Row("At rest: AWS calls a second", MEAN_COUNT, Under(5.0), each(|it| it.rest.calls_per_second)),
        Row("At rest: AWS calls to check one object's own resources", MEAN_COUNT, None, each(|it| it.rest.own_calls)),
        Row("At rest: AWS calls for what all share, in each round of checks", MEAN_COUNT, None, each(|it| it.rest.shared_calls)),
        Row("At rest: time between an object's checks", SECONDS, None, each(|it| it.rest.round_seconds)),
        Row("At rest: writes to AWS and Kubernetes", COUNT, AtMost(0.0), each(|it| it.rest.writes as f64)),
        Row("At rest: processor, in millicores", MEAN_COUNT, None, each(|it| it.rest.millicores)),
        Row("Peak memory", MIB, AtMost(100.0), each(|it| it.peak_mib)),
        Row("Of that, for each object more than in the column before", (" MiB", 2), None, growth.collect()),
    ];
    let sizes = fleets.iter().map(|it| format!("{} objects", it.objects));
    let header: Vec<_> = [String::new()].into_iter().chain(sizes).collect();
    judged_table("Fleets", header, &rows, fleets.len(), with_targets)
}

#[rustfmt::skip]
fn claims(figures: &claims::Figures, with_targets: bool) -> String {
    use Target::*;
    let alone = |pick: fn(&claims::Alone) -> f64| figures.alone.iter().map(|all| all.iter().map(pick).collect()).collect();
    let rush = |value: f64| vec![vec![value], Vec::new()];
    let two_calls_each = 2.0 * claims::AT_ONCE as f64 / claims::EFS_CALLS_PER_SECOND;
    let rows = [
        Row("One claim: access point available, to Bound", EXACT_SECONDS, AtMost(1.0), alone(|it| it.after_available)),
        Row("One claim: made, to Bound, less AWS's own time", EXACT_SECONDS, None, alone(|it| it.overhead)),
        Row("One claim: AWS calls", COUNT, None, alone(|it| it.calls as f64)),
        Row("1,000 at once, to all Bound", SECONDS, AtMost(1.2 * two_calls_each), rush(figures.rush_seconds)),
        Row("EFS calls for that", COUNT, None, rush(figures.rush_calls as f64)),
        Row("Different GIDs among them", COUNT, None, rush(figures.rush_gids as f64)),
        Row("Peak memory", MIB, AtMost(100.0), figures.peak_mib.map(|it| vec![it]).into()),
    ];
    let header = [String::new(), "From empty".to_owned(), format!("Among {} claims", claims::IN_ALL)];
    judged_table("Claims that the operator provisions", header.into(), &rows, 2, with_targets)
}

#[rustfmt::skip]
fn files(all: &[files::Figures]) -> String {
    let row = |name, unit, pick: fn(&files::Figures) -> f64| Row(name, unit, Target::None, all.iter().map(|it| vec![pick(it)]).collect());
    let rows = [
        row("`volumes --sizes`: time", (" s", 1), |it| it.sizes.seconds),
        row("`volumes --sizes`: peak memory of the command", MIB, |it| it.sizes.command_mib),
        row("`volumes --sizes`: peak memory of its Job", MIB, |it| it.sizes.job_mib),
        row("`prune`: time", (" s", 1), |it| it.prune.seconds),
        row("`prune`: peak memory of the command", MIB, |it| it.prune.command_mib),
        row("`prune`: peak memory of its Job", MIB, |it| it.prune.job_mib),
    ];
    let header = [String::new()].into_iter().chain(files::COUNTS.map(|it| format!("{it} files")));
    judged_table("Work on files", header.collect(), &rows, 0, false)
}

fn judged_table(
    title: &str,
    mut header: Vec<String>,
    rows: &[Row],
    judged: usize,
    with_targets: bool,
) -> String {
    header.extend(with_targets.then(|| "Target".to_owned()));
    let cells = |row: &Row| row.cells(judged)[..header.len()].to_vec();
    table(title, &header, rows.iter().map(cells))
}

fn churn(churn: &churn::Figures) -> String {
    let minute = |fifth: u32| f64::from(fifth * churn.minutes) / 5.0;
    let mut header = vec![format!("{} objects made and deleted", churn.objects)];
    header.extend((0..5).map(|fifth| format!("{}–{} min", minute(fifth), minute(fifth + 1))));
    let mut row = vec!["Mean allocated memory".to_owned()];
    row.extend(churn.fifths().map(|mib| format!("{mib:.1} MiB")));
    table("Churn", &header, [row])
}

fn conditions(results: &Results) -> String {
    let all = results.conditions().into_iter().flatten();
    let machines: BTreeSet<&str> = all.map(|it| it.hardware.as_str()).collect();
    format!(
        "Measured on {}.\n",
        Vec::from_iter(machines).join(", and on ")
    )
}

fn table(title: &str, header: &[String], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let line = |cells: &[String]| format!("| {} |\n", cells.join(" | "));
    let body: String = rows.into_iter().map(|row| line(&row)).collect();
    format!(
        "## {title}\n\n{}|{}\n{body}",
        line(header),
        "---|".repeat(header.len())
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_is_judged_by_the_operators_worst_run() {
        let cells = |target, ours: &[f64]| {
            Row("Time", SECONDS, target, vec![ours.to_vec(), vec![9.0]]).cells(1)
        };
        let met = ["Time", "1–2 s", "9 s", "at most 2 s: met"];
        assert_eq!(cells(Target::AtMost(2.0), &[2.0, 1.0]), met);
        assert_eq!(
            cells(Target::AtMost(2.0), &[1.0, 2.1])[3],
            "at most 2 s: **missed**"
        );
        assert_eq!(
            cells(Target::Under(2.0), &[2.0])[3],
            "under 2 s: **missed**"
        );
        assert_eq!(cells(Target::Under(2.0), &[])[3], "under 2 s: not measured");
    }
}
