//! The Markdown that goes into docs/performance.md.

use std::process::Command;
use std::thread::available_parallelism;

use anyhow::Result;
use procfs::{CpuInfo, Current, LoadAverage, Meminfo};

use crate::figures::{Figures, Row, Subject, Summary, Table, Target};
use crate::process::output;
use crate::site::Site;
use crate::system::System;
use crate::workloads::Scale;

const KLAMM: Subject = Subject::KLAMM;
const KAFKA: Subject = Subject::KAFKA;
const NOT_MEASURED: &str = "–";

/// The hardware, the versions and the kind of run. Call it first, for the load that others cause.
pub(crate) fn preamble(site: &Site, systems: &[System], scale: &Scale) -> Result<String> {
    let load = LoadAverage::current()?.one;
    let cores = available_parallelism()?;
    let cpu = CpuInfo::current()?.model_name(0).unwrap_or("an unnamed processor").to_owned();
    let memory = Meminfo::current()?.mem_total as f64 / 1e9;
    let kernel = output(Command::new("uname").arg("-srm"))?;
    let file_system =
        output(Command::new("findmnt").args(["-no", "FSTYPE", "-T"]).arg(&site.scratch))?;
    let versions: Vec<_> =
        systems.iter().map(|system| system.version(site)).collect::<Result<_>>()?;
    let (_, client) = rdkafka::util::get_rdkafka_version();
    Ok([
        format!("- Machine: {cores} cores of {cpu}, {memory:.0} GB, {kernel}, {file_system}."),
        format!("- Load average before the run: {load:.1}."),
        format!("- Versions: {}; librdkafka {client}.", versions.join("; ")),
        format!("- Figures: {}.", scale.description),
    ]
    .join("\n"))
}

pub(crate) fn tables(figures: &Figures) -> String {
    let both = |table| [comparison(figures, table), over_floor(figures, table)];
    Vec::from_iter(figures.tables().into_iter().flat_map(both).flatten()).join("\n\n")
}

fn comparison(figures: &Figures, table: Table) -> Option<String> {
    let rows = figures.rows(table);
    if figures.rows(table).any(|row| row.summary(KAFKA).is_some()) {
        let heading = ["Klamm", "Kafka", "Klamm ÷ Kafka", "Target"];
        return markdown(table, heading, rows.map(|row| (row, compared(row))));
    }
    let alone = |row| (row, [figure(row, KLAMM), verdict(row).unwrap_or_default()]);
    markdown(table, ["Klamm", "Target"], rows.map(alone))
}

fn over_floor(figures: &Figures, table: Table) -> Option<String> {
    let cells = |row: &Row| {
        let (floor, times) = (row.summary(Subject::Floor)?.median, row.metric.times_floor?);
        let verdict =
            judged(format!("within {times}"), row.summary(KLAMM)?.median <= times * floor);
        let over_floor = |subject| ratio(row, subject, Subject::Floor);
        Some([figure(row, Subject::Floor), over_floor(KLAMM), over_floor(KAFKA), verdict])
    };
    markdown(
        format!("{table} and the floor"),
        ["Floor", "Klamm ÷ floor", "Kafka ÷ floor", "Target"],
        figures.rows(table).filter_map(|row| Some((row, cells(row)?))),
    )
}

/// `None` if there are no rows.
fn markdown<'a, const COLUMNS: usize>(
    title: impl std::fmt::Display,
    heading: [&str; COLUMNS],
    rows: impl Iterator<Item = (&'a Row, [String; COLUMNS])>,
) -> Option<String> {
    let mut rows = rows.peekable();
    rows.peek()?;
    let mut lines = vec![
        format!("### {title}\n"),
        format!("| | {} |", heading.join(" | ")),
        format!("|---|{}", "--:|".repeat(COLUMNS)),
    ];
    lines.extend(
        rows.map(|(row, cells)| format!("| {} | {} |", row.metric.name, cells.join(" | "))),
    );
    Some(lines.join("\n"))
}

fn compared(row: &Row) -> [String; 4] {
    let verdict = verdict(row).unwrap_or_default();
    [figure(row, KLAMM), figure(row, KAFKA), ratio(row, KLAMM, KAFKA), verdict]
}

fn figure(row: &Row, subject: Subject) -> String {
    let Some(Summary { median, lowest, highest }) = row.summary(subject) else {
        return NOT_MEASURED.to_owned();
    };
    let [median, lowest, highest] = [median, lowest, highest].map(|value| row.metric.format(value));
    if lowest == highest { median } else { format!("{median} ({lowest}–{highest})") }
}

fn ratio(row: &Row, subject: Subject, base: Subject) -> String {
    let both = row.summary(subject).zip(row.summary(base));
    match both.map(|(subject, base)| subject.median / base.median) {
        Some(ratio @ ..0.1) => format!("{ratio:.3}"),
        Some(ratio) => format!("{ratio:.2}"),
        None => NOT_MEASURED.to_owned(),
    }
}

fn verdict(row: &Row) -> Option<String> {
    let klamm = row.summary(KLAMM)?.median;
    let (target, is_met) = match row.metric.target? {
        Target::AtMostKafka => ("at most Kafka's".to_owned(), klamm <= row.summary(KAFKA)?.median),
        Target::AtMostTimesKafka(times) => {
            (format!("at most {times} of Kafka's"), klamm <= times * row.summary(KAFKA)?.median)
        }
        Target::AtLeastTimesKafka(times) => {
            (format!("{times} times Kafka's"), klamm >= times * row.summary(KAFKA)?.median)
        }
        Target::Under(limit) => (format!("under {limit}"), klamm < limit),
    };
    Some(judged(target, is_met))
}

fn judged(target: String, is_met: bool) -> String {
    format!("{target}: {}", if is_met { "met" } else { "**missed**" })
}
