//! Measures the operator, and Terraform at the same job, in the sandbox. `docs/performance.md` has
//! the method and the figures.

mod chart;
mod churn;
mod claims;
mod create;
mod files;
mod fleet;
mod instant;
mod population;
mod rest;
mod results;
mod stage;
mod tables;
mod terraform;
mod usage;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};
use efs_operator_sandbox::{build, project_path};
use results::Store;

/// In `docs/performance.md`, the tables stand between these.
const MARKERS: [&str; 2] = ["<!-- begin figures -->\n", "<!-- end figures -->\n"];
const PICTURE: &str = "![Mean time and peak memory, three fleets, and churn](performance.svg)\n\n";

/// Measure the operator's speed, AWS calls and memory against a simulated AWS
#[derive(Parser)]
struct Cli {
    /// The parts to run; all by default. The others keep their last results
    parts: Vec<Part>,
    /// Measure this binary, instead of building the image's
    #[arg(long, value_name = "PATH")]
    operator: Option<PathBuf>,
    /// Where the results are kept [default: target/benchmark]
    #[arg(long, value_name = "FOLDER")]
    results: Option<PathBuf>,
    /// The number of objects in each fleet
    #[arg(long, value_delimiter = ',', default_value = "3,30,300", value_parser = clap::value_parser!(u32).range(2..=450))]
    fleets: Vec<u32>,
    /// How long the churn lasts
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..))]
    churn_minutes: u32,
    /// Put the tables and the chart in docs/
    #[arg(long)]
    publish: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// One object with an instant AWS, then at rest
    Instant,
    /// One object with AWS's reported durations
    Create,
    /// Those two again, by Terraform, which takes 1.3 GB to install
    Terraform,
    /// Many objects at once in a large cluster, with AWS throttling
    Fleet,
    /// Claims that the operator provisions: alone, and a thousand at once
    Claims,
    /// `volumes --sizes` and `prune`, on up to a million files
    Files,
    /// Objects that come and go
    Churn,
    /// Measure nothing, and show the last results
    Report,
}

#[tokio::main]
async fn main() -> Result<()> {
    let cli = Cli::parse();
    let folder = cli.results.clone();
    let store = Store::open(folder.unwrap_or_else(|| project_path("target/benchmark")))?;
    if cli.parts != [Part::Report] {
        let binary = match &cli.operator {
            Some(path) => fs::canonicalize(path)
                .with_context(|| format!("cannot find --operator {}", path.display()))?,
            None => {
                let path = store.write("efs-operator", "")?;
                build::static_operator(&path)?;
                fs::canonicalize(path)?
            }
        };
        measure(&cli, &binary, &store).await?;
    }
    let results = store.load()?;
    println!("\n{}", tables::render(&results, true));
    let chart = chart::draw(&results)?;
    eprintln!(
        "The chart is {}",
        store.write("chart.svg", &chart)?.display()
    );
    if cli.publish {
        ensure!(
            results.is_complete(),
            "some parts have no results to publish: run them first"
        );
        publish(&tables::render(&results, false), &chart)?;
    }
    Ok(())
}

async fn measure(cli: &Cli, binary: &Path, store: &Store) -> Result<()> {
    ensure!(
        cfg!(target_os = "linux"),
        "the benchmark reads /proc, so it needs Linux"
    );
    let wants = |part| cli.parts.is_empty() || cli.parts.contains(&part);
    if wants(Part::Instant) {
        store.record("instant", instant::run(binary)).await?;
    }
    if wants(Part::Create) {
        store.record("create", create::run(binary)).await?;
    }
    if wants(Part::Terraform) {
        store.record("terraform", terraform::run()).await?;
    }
    if wants(Part::Claims) {
        store.record("claims", claims::run(binary)).await?;
    }
    if wants(Part::Files) {
        store.record("files", files::run(binary)).await?;
    }
    // These two mostly wait, so they overlap.
    let fleet = async {
        match wants(Part::Fleet) {
            true => store.record("fleet", fleet::run(binary, &cli.fleets)).await,
            false => Ok(()),
        }
    };
    let churn = async {
        match wants(Part::Churn) {
            true => {
                store
                    .record("churn", churn::run(binary, cli.churn_minutes))
                    .await
            }
            false => Ok(()),
        }
    };
    let (fleet, churn) = tokio::join!(fleet, churn);
    fleet.and(churn)
}

fn publish(tables: &str, chart: &str) -> Result<()> {
    let [begin, end] = MARKERS;
    let path = project_path("docs/performance.md");
    let page = fs::read_to_string(&path)?;
    let ((before, _), (_, after)) = (page.split_once(begin).zip(page.split_once(end)))
        .with_context(|| format!("docs/performance.md lacks the lines {MARKERS:?}"))?;
    fs::write(&path, [before, begin, PICTURE, tables, end, after].concat())?;
    Ok(fs::write(path.with_extension("svg"), chart)?)
}
