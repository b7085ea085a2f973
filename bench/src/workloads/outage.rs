//! How long a write takes when its partition's leader has just failed.

use std::time::Instant;

use anyhow::{Context, Result};

use crate::clients::{Reader, Writer};
use crate::cluster::{Cluster, Setup};
use crate::figures::{Metric, Sample, Target};
use crate::records::Records;

pub(crate) struct Case {
    pub(crate) metric: Metric,
    fault: Fault,
    is_controller: bool,
}

#[derive(Clone, Copy)]
enum Fault {
    Kill,
    Freeze,
}

pub(crate) const KILL: Case = Case::new("`kill -9` of the leader (s)", Fault::Kill, false)
    .with_target(Target::AtMostTimesKafka(0.2));
/// Kafka waits out its session timeout whatever the fault, so [`KILL`] tells enough of it.
pub(crate) const HARDER: &[Case] = &[
    Case::new("`kill -9` of the leader, also the controller (s)", Fault::Kill, true),
    Case::new("SIGSTOP of the leader (s)", Fault::Freeze, false),
    Case::new("SIGSTOP of the leader, also the controller (s)", Fault::Freeze, true),
];
pub(crate) const KILL_IN_SHORT_SESSION: Case =
    Case::new("`kill -9` of the leader, with a session of 3 s (s)", Fault::Kill, false);
/// These are Klamm's defaults.
pub(crate) const SHORT_SESSION: Setup = Setup {
    settings: &["broker.session.timeout.ms=3000", "broker.heartbeat.interval.ms=500"],
    ..Setup::THREE
};

const RECORDS_BEFORE: usize = 100;
const SETTINGS: &[(&str, &str)] = &[
    // Java's `request.timeout.ms`. librdkafka has a timeout for each kind of wait.
    ("request.timeout.ms", "1000"),
    ("socket.timeout.ms", "1000"),
    ("socket.connection.setup.timeout.ms", "1000"),
    ("api.version.request.timeout.ms", "1000"),
    // Left alone it looks for a new leader once a second, and may need two looks: that would hide
    // how long the brokers take.
    ("topic.metadata.refresh.interval.ms", "100"),
    ("metadata.max.age.ms", "60000"),
    ("linger.ms", "0"),
];

impl Case {
    const fn new(name: &'static str, fault: Fault, is_controller: bool) -> Self {
        let target = Target::Under(match fault {
            Fault::Kill => 2.0,
            Fault::Freeze => 5.0,
        });
        Self { metric: Metric::new(name, 2).with_target(target), fault, is_controller }
    }

    const fn with_target(self, target: Target) -> Self {
        Self { metric: self.metric.with_target(target), ..self }
    }
}

/// Leaves the cluster healthy again.
pub(crate) fn run(cluster: &mut Cluster, case: &'static Case) -> Result<Sample> {
    // Both systems give each broker one of these partitions to lead.
    let topic = cluster.create_topic(i32::try_from(cluster.size())?)?;
    let controller = cluster.controller()?;
    let (partition, leader) = topic
        .partitions
        .iter()
        .filter_map(|partition| Some((partition.partition_index, partition.leader_id?)))
        .find(|&(_, leader)| (leader == controller) == case.is_controller)
        .context("no partition has the leader that this case needs")?;
    let records = Records::new(&topic.name, [partition], RECORDS_BEFORE + 1);
    let writer = Writer::new(cluster, &records, SETTINGS)?;
    writer.write(0..RECORDS_BEFORE)?;

    let start = Instant::now();
    match case.fault {
        Fault::Kill => cluster.kill(leader),
        Fault::Freeze => cluster.freeze(leader)?,
    }
    writer.write(RECORDS_BEFORE..records.count)?;
    let outage = start.elapsed();

    drop(writer);
    cluster.kill(leader);
    cluster.start()?;
    Reader::new(cluster, &records, records.count)?.read_all()?;
    cluster.delete_topic(&topic)?;
    Ok((&case.metric, outage.as_secs_f64()))
}
