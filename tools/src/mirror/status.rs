//! `klamm mirror status`.

use std::fmt;
use std::time::{Duration, SystemTime};

use klamm_client::TopicPartition;
use klamm_mirror::{Flow, mirrors_of};
use klamm_wire::messages::{MirrorState, Sighting};
use klamm_wire::{Offset, Timestamp};
use serde::Serialize;

use super::Query;
use crate::frame::{Table, Width, or_dash};

const STOPPED: &str = "Stopped";
/// No worker has seen the source lately.
const STALE: &str = "Stale";
const STALE_AFTER: Duration = Duration::from_secs(30);

#[derive(Serialize)]
struct Report {
    partitions: Vec<Row>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    flow: String,
    topic: String,
    partition: i32,
    state: &'static str,
    /// Where the copied records end.
    end: Option<i64>,
    source_end: Option<i64>,
    lag: Option<i64>,
    /// Since a worker saw the source.
    age_seconds: Option<u64>,
    trouble: Option<String>,
}

pub(super) async fn run(query: Query) -> anyhow::Result<()> {
    let (mut partitions, mut failures) = (Vec::new(), Vec::new());
    for flow in query.flows()? {
        let rows = rows(&flow).await?;
        if rows.is_empty() {
            failures.push(format!("{flow} has no mirror topic; its workers' log says why"));
        }
        partitions.extend(rows);
    }
    let idle = partitions.iter().filter(|row| [STOPPED, STALE].contains(&row.state));
    failures.extend(idle.map(|it| format!("{}-{} is not being copied", it.topic, it.partition)));
    query.output.finish(&Report { partitions }, &failures)
}

async fn rows(flow: &Flow) -> anyhow::Result<Vec<Row>> {
    let target = flow.target.connect()?;
    let mirrors = mirrors_of(flow, &target).await?;
    let all = mirrors.iter().flat_map(|topic| {
        topic
            .partitions
            .iter()
            .map(|it| (TopicPartition::new(topic.name.clone(), it.index), topic.link.state, it))
    });
    let live = Vec::from_iter(all.clone().filter(|&(_, state, _)| state != MirrorState::Promoted));
    let mut copies = target.inspect_copies(live.iter().map(|(partition, ..)| partition)).await?;
    let now = Timestamp::from(SystemTime::now());
    let rows = all.map(|(partition, state, lineage)| {
        let (end, sighting) = match copies.remove(&partition) {
            Some(Ok(copy)) => (Some(copy.high_watermark), copy.sighting),
            Some(Err(error)) => {
                (None, Sighting { trouble: Some(error.to_string().into()), ..Default::default() })
            }
            None => (lineage.promotion.offset, lineage.promotion.last_sighting.clone()),
        };
        let age = sighting.time.map(|time| now.since(time));
        Row {
            flow: flow.to_string(),
            topic: partition.topic.to_string(),
            partition: partition.index,
            state: match state {
                MirrorState::Following if sighting.trouble.is_some() => STOPPED,
                MirrorState::Following if age.is_none_or(|age| age > STALE_AFTER) => STALE,
                MirrorState::Following => "Following",
                MirrorState::Sealing => "Sealing",
                MirrorState::Promoted => "Promoted",
            },
            end: end.map(|Offset(end)| end),
            source_end: sighting.source_end.map(|Offset(end)| end),
            lag: sighting.source_end.zip(end).map(|(theirs, ours)| (theirs - ours).max(0)),
            age_seconds: age.map(|age| age.as_secs()),
            trouble: sighting.trouble.map(|text| text.to_string()),
        }
    });
    Ok(rows.collect())
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (mut table, least) = (Table::of(&self.partitions), Width::AtLeast);
        table.column("FLOW", least(4), |row| &row.flow);
        table.column("TOPIC", least(5), |row| &row.topic);
        table.column("PARTITION", least(9), |row| row.partition);
        table.column("STATE", least(9), |row| row.state);
        table.column("END", least(10), |row| or_dash(row.end));
        table.column("SOURCE-END", least(10), |row| or_dash(row.source_end));
        table.column("LAG", least(6), |row| or_dash(row.lag));
        table.column("SEEN", least(6), |row| or_dash(row.age_seconds.map(|it| format!("{it}s"))));
        table.column("TROUBLE", Width::Fixed(0), |row| {
            or_dash(row.trouble.as_deref().map(str::escape_debug))
        });
        table.fmt(f)
    }
}
