//! The results as one SVG picture of four panels. A part without results leaves its panel empty.

use anyhow::Result;
use plotters::coord::Shift;
use plotters::prelude::*;

use crate::create::Run;
use crate::results::{Results, mean, most};

type Panel<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Line = (String, Vec<(f64, f64)>);

const BLUE: RGBColor = RGBColor(0, 114, 178);
const ORANGE: RGBColor = RGBColor(213, 94, 0);
const GREY: RGBColor = RGBColor(130, 130, 130);
const TITLE: (&str, u32) = ("sans-serif", 20);
const TEXT: (&str, u32) = ("sans-serif", 16);

pub fn draw(results: &Results) -> Result<String> {
    let mut svg = String::new();
    {
        let picture = SVGBackend::with_string(&mut svg, (960, 560)).into_drawing_area();
        picture.fill(&WHITE)?;
        let (top, bottom) = picture.split_vertically(250);
        let ((time, memory), (fleet, churn)) =
            (top.split_horizontally(480), bottom.split_horizontally(480));
        bars(
            &time,
            "Apply to Ready, in seconds (simulated AWS)",
            &times(results),
        )?;
        bars(&memory, "Peak memory, in MiB", &peaks(results))?;
        lines(
            &fleet,
            &format!(
                "Objects Ready, in %, at {} EFS calls a second",
                crate::fleet::EFS_CALLS_PER_SECOND
            ),
            &rushes(results),
            SeriesLabelPosition::UpperLeft,
        )?;
        let churned = results.churn.iter().map(|it| {
            let name = format!("{} objects made and deleted", it.figures.objects);
            (name, it.figures.allocated.clone())
        });
        lines(
            &churn,
            "Allocated memory under churn, in MiB",
            &churned.collect::<Vec<_>>(),
            SeriesLabelPosition::LowerRight,
        )?;
        picture.present()?;
    }
    Ok(svg)
}

struct Bar(String, f64, RGBColor);

fn times(results: &Results) -> Vec<Bar> {
    let bar = |name: &str, runs: &[Run], pick: fn(&Run) -> f64, colour| {
        Bar(name.into(), mean(runs.iter().map(pick)), colour)
    };
    let ours = results.create.iter().flat_map(|it| {
        [
            bar("AWS alone", &it.figures, |run| run.floor, GREY),
            bar("efs-operator", &it.figures, |run| run.cost.seconds, BLUE),
        ]
    });
    let theirs = results.terraform.iter().map(|it| {
        bar(
            "Terraform",
            &it.figures.runs,
            |run| run.cost.seconds,
            ORANGE,
        )
    });
    ours.chain(theirs).collect()
}

fn peaks(results: &Results) -> Vec<Bar> {
    let peak = |runs: &[Run]| mean(runs.iter().map(|run| run.cost.peak_mib));
    let one = results
        .create
        .iter()
        .map(|it| Bar("efs-operator, 1 object".into(), peak(&it.figures), BLUE));
    let largest = results
        .fleet
        .iter()
        .filter_map(|it| it.figures.iter().max_by_key(|it| it.objects));
    let many = largest.map(|it| {
        Bar(
            format!("efs-operator, {} objects", it.objects),
            it.peak_mib,
            BLUE,
        )
    });
    let theirs = results
        .terraform
        .iter()
        .map(|it| Bar("Terraform, 1 object".into(), peak(&it.figures.runs), ORANGE));
    one.chain(many).chain(theirs).collect()
}

fn rushes(results: &Results) -> Vec<Line> {
    let fleets = results.fleet.iter().flat_map(|it| &it.figures);
    let lines = fleets.map(|fleet| {
        let percent = |count: u32| 100.0 * f64::from(count) / fleet.objects as f64;
        let steps = (0..)
            .zip(&fleet.rush.ready_seconds)
            .flat_map(|(before, seconds)| {
                [before, before + 1].map(|count| (seconds / 60.0, percent(count)))
            });
        (format!("{} objects", fleet.objects), steps.collect())
    });
    lines.collect()
}

fn bars(panel: &Panel<'_>, title: &str, bars: &[Bar]) -> Result<()> {
    let longest = most(bars.iter().map(|bar| bar.1));
    let mut chart = ChartBuilder::on(panel)
        .caption(title, TITLE)
        .margin(20)
        .build_cartesian_2d(0.0..longest.max(1.0), -3.0..0.0)?;
    for (row, Bar(name, value, colour)) in (0..).zip(bars) {
        let top = -f64::from(row);
        let corners = [(0.0, top - 0.4), (*value, top - 0.85)];
        chart.draw_series([Rectangle::new(corners, colour.filled())])?;
        chart.draw_series([Text::new(
            format!("{name}: {value:.0}"),
            (0.0, top - 0.1),
            TEXT,
        )])?;
    }
    Ok(())
}

fn lines(
    panel: &Panel<'_>,
    title: &str,
    lines: &[Line],
    legend: SeriesLabelPosition,
) -> Result<()> {
    let points = || lines.iter().flat_map(|(_, points)| points);
    let (last, highest) = (most(points().map(|it| it.0)), most(points().map(|it| it.1)));
    let mut chart = ChartBuilder::on(panel)
        .caption(title, TITLE)
        .margin(20)
        .x_label_area_size(40)
        .y_label_area_size(35)
        .build_cartesian_2d(0.0..last.ceil().max(1.0), 0.0..(1.1 * highest).max(1.0))?;
    let plain = |value: &f64| format!("{}", (value * 10.0).round() / 10.0);
    chart
        .configure_mesh()
        .max_light_lines(0)
        .label_style(TEXT)
        .x_label_formatter(&plain)
        .y_label_formatter(&plain)
        .x_desc("minutes")
        .draw()?;
    let colours = [BLUE, ORANGE, GREY].into_iter().cycle();
    for ((name, points), colour) in lines.iter().rev().zip(colours) {
        let stroke = colour.stroke_width(2);
        chart
            .draw_series(LineSeries::new(points.iter().copied(), stroke))?
            .label(name)
            .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], stroke));
    }
    chart
        .configure_series_labels()
        .position(legend)
        .label_font(TEXT)
        .background_style(WHITE)
        .draw()?;
    Ok(())
}
