//! Runs Klamm and Apache Kafka in turn through the same workloads, and prints Markdown tables.
//!
//! A workload drives a [`Cluster`](cluster::Cluster) and returns samples of the metrics that it
//! declares. It is never told which system it measures. [`parts`] decides what runs, how often, and
//! what is kept.

mod ballast;
mod charts;
mod clients;
mod cluster;
mod distance;
mod figures;
mod floor;
mod generator;
mod parts;
mod process;
mod records;
mod report;
mod site;
mod system;
mod workloads;

use anyhow::{Context, Result};
use clap::{Parser, ValueEnum};

use crate::parts::{Bench, Part};
use crate::site::Site;
use crate::system::System;
use crate::workloads::Scale;

/// Klamm and Apache Kafka on the same workloads. Run it through scripts/bench.
#[derive(Parser)]
struct Options {
    #[command(flatten)]
    site: Site,
    /// One small run with no warm-up.
    #[arg(long)]
    quick: bool,
    /// Leave Kafka out.
    #[arg(long)]
    klamm_only: bool,
    /// Run these parts alone. Without it, all but the soak run.
    #[arg(long, value_delimiter = ',')]
    only: Vec<Part>,
}

fn main() -> Result<()> {
    let Options { site, quick, klamm_only, only } = Options::parse();
    let systems: &[_] = if klamm_only { &[System::Klamm] } else { &[System::Klamm, System::Kafka] };
    let scale = if quick { Scale::QUICK } else { Scale::FULL };
    let preamble = report::preamble(&site, systems, &scale)?;
    let mut parts = Part::value_variants().to_vec();
    parts.retain(|part| if only.is_empty() { *part != Part::Soak } else { only.contains(part) });

    let mut bench = Bench { site, scale, systems, figures: Default::default() };
    let outcome =
        parts.into_iter().try_for_each(|it| bench.run(it).with_context(|| format!("{it:?}")));
    // What was measured before a failure took long, and is as good as it would have been.
    println!("{preamble}\n\n{}", report::tables(&bench.figures));
    charts::draw(&bench.figures, &bench.site.root.join("target/charts"))?;
    outcome
}
