//! What `klamm status` shows.

use std::fmt;

use itertools::Itertools;
use serde::Serialize;

use crate::frame::{Named, commas, plural};

/// A longer cell pushes the rest of its own row along, and leaves the others alone.
const WIDEST_COLUMN: usize = 80;

/// What is `None` could not be found out.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Report {
    pub(super) cluster_id: String,
    /// Apache Kafka has none.
    pub(super) protocol_level: Option<i16>,
    pub(super) controller: Option<i32>,
    pub(super) voters: Option<Vec<i32>>,
    pub(super) topics: usize,
    pub(super) partitions: usize,
    pub(super) brokers: Vec<Broker>,
    pub(super) unhealthy_partitions: Listing<Unhealthy>,
    pub(super) moves: Option<Listing<Move>>,
    pub(super) lagging_groups: Option<Listing<Lagging>>,
    /// Why something is missing.
    pub(super) unknown: Vec<String>,
}

#[derive(Serialize)]
pub(super) struct Listing<Row> {
    count: usize,
    top: Vec<Row>,
}

#[derive(Serialize)]
pub(super) struct Broker {
    pub(super) id: i32,
    pub(super) address: String,
    pub(super) rack: Option<String>,
    pub(super) fenced: bool,
    pub(super) leaders: usize,
    pub(super) replicas: usize,
}

#[derive(Serialize)]
pub(super) struct Unhealthy {
    #[serde(flatten)]
    pub(super) name: Named,
    pub(super) problem: Problem,
    pub(super) leader: Option<i32>,
    pub(super) replicas: Vec<i32>,
    pub(super) isr: Vec<i32>,
}

/// The worst first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Problem {
    Offline,
    UnderMinIsr,
    UnderReplicated,
}

#[derive(Serialize)]
pub(super) struct Move {
    #[serde(flatten)]
    pub(super) name: Named,
    pub(super) adding: Vec<i32>,
    pub(super) removing: Vec<i32>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Lagging {
    pub(super) group: String,
    pub(super) state: String,
    pub(super) lag: i64,
    pub(super) worst_partition: Named,
}

impl<Row> Listing<Row> {
    pub(super) fn of(mut rows: Vec<Row>, top: usize) -> Self {
        let count = rows.len();
        rows.truncate(top);
        Self { count, top: rows }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { cluster_id, topics, partitions, .. } = self;
        let level = self.protocol_level.map(|level| format!(", protocol level {level}"));
        writeln!(f, "Cluster {cluster_id}{}", level.unwrap_or_default())?;
        let controller = self.controller.map_or("unknown".to_owned(), |id| id.to_string());
        let voters = self.voters.as_deref().map_or("unknown".to_owned(), commas);
        writeln!(f, "Controller {controller}, voters {voters}")?;
        if self.controller.is_none() {
            writeln!(f, "Without a controller, what follows may be long out of date.")?;
        }
        let (s, also_s) = (plural(*topics), plural(*partitions));
        writeln!(f, "{topics} topic{s}, {partitions} partition{also_s}\n")?;

        let brokers = self.brokers.iter().map(|it| {
            [
                it.id.to_string(),
                if it.fenced { "fenced" } else { "serving" }.to_owned(),
                it.address.clone(),
                it.rack.clone().unwrap_or_default(),
                it.leaders.to_string(),
                it.replicas.to_string(),
            ]
        });
        table(f, ["BROKER", "STATE", "ADDRESS", "RACK", "LEADERS", "REPLICAS"], brokers)?;

        let headings = ["PARTITION", "PROBLEM", "LEADER", "REPLICAS", "IN SYNC"];
        section(f, "Unhealthy partitions", Some(&self.unhealthy_partitions), headings, |it| {
            let problem = match it.problem {
                Problem::Offline => "offline",
                Problem::UnderMinIsr => "under-min-isr",
                Problem::UnderReplicated => "under-replicated",
            };
            let leader = commas(it.leader);
            [it.name.to_string(), problem.to_owned(), leader, commas(&it.replicas), commas(&it.isr)]
        })?;
        let headings = ["PARTITION", "ADDING", "REMOVING"];
        section(f, "Moves in progress", self.moves.as_ref(), headings, |it| {
            [it.name.to_string(), commas(&it.adding), commas(&it.removing)]
        })?;
        let headings = ["GROUP", "STATE", "LAG", "MOST IN"];
        section(f, "Groups that lag", self.lagging_groups.as_ref(), headings, |it| {
            [it.group.clone(), it.state.clone(), it.lag.to_string(), it.worst_partition.to_string()]
        })
    }
}

fn section<Row, const N: usize>(
    f: &mut fmt::Formatter,
    title: &str,
    listing: Option<&Listing<Row>>,
    headings: [&str; N],
    cells: impl Fn(&Row) -> [String; N],
) -> fmt::Result {
    match listing {
        None => writeln!(f, "\n{title}: unknown"),
        Some(Listing { count: 0, .. }) => writeln!(f, "\n{title}: none"),
        Some(Listing { count, top }) => {
            writeln!(f, "\n{title}: {count}")?;
            table(f, headings, top.iter().map(cells))
        }
    }
}

/// Cells are escaped, since a group's id could otherwise forge rows or steer the terminal.
fn table<const N: usize>(
    f: &mut fmt::Formatter,
    headings: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> fmt::Result {
    let shown = |cell: String| match cell.is_empty() {
        true => "-".to_owned(),
        false => cell.escape_debug().to_string(),
    };
    let rows = [headings.map(str::to_owned)].into_iter().chain(rows).map(|row| row.map(shown));
    let rows = Vec::from_iter(rows);
    let widths: [usize; N] = std::array::from_fn(|at| {
        let lengths = rows.iter().map(|row| row[at].chars().count());
        lengths.filter(|&length| length <= WIDEST_COLUMN).fold(0, Ord::max)
    });
    rows.iter().try_for_each(|row| {
        let padded = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}"));
        writeln!(f, "{}", padded.format("  ").to_string().trim_end())
    })
}
