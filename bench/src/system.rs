//! All that differs between running Klamm and running Apache Kafka.

use std::fmt;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use klamm_client::ClusterDescription;
use klamm_wire::NodeId;

use crate::process::output;
use crate::site::Site;

/// What Kafka's documentation advises, and then what `kafka-server-start.sh` adds. The heap is the
/// script's: the documentation's 6 GiB would only inflate Kafka's memory here.
const KAFKA_JVM_OPTIONS: &str = "-XX:MetaspaceSize=96m -XX:+UseG1GC -XX:MaxGCPauseMillis=20 \
    -XX:InitiatingHeapOccupancyPercent=35 -XX:G1HeapRegionSize=16M -XX:MinMetaspaceFreeRatio=50 \
    -XX:MaxMetaspaceFreeRatio=80 -XX:+ExplicitGCInvokesConcurrent \
    -Xmx1G -Xms1G -server -XX:MaxInlineLevel=15 -Djava.awt.headless=true";
const KAFKA_SETTINGS: &str = include_str!("../kafka.properties");
const KAFKA_CLUSTER_ID: &str = "a2xhbW0tYmVuY2htYXJrcw";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum System {
    Klamm,
    Kafka,
}

impl fmt::Display for System {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl System {
    pub(crate) fn version(self, site: &Site) -> Result<String> {
        Ok(match self {
            Self::Klamm => {
                let version = output(site.klamm().arg("--version"))?;
                let mut describe = Command::new("git");
                describe.args(["describe", "--always", "--dirty"]).current_dir(&site.root);
                format!("{version} ({})", output(&mut describe)?)
            }
            Self::Kafka => {
                let version = output(site.kafka().args(["topics", "--version"]))?;
                let java = output(Command::new("java").arg("--version"))?;
                format!("Apache Kafka {version} on {}", java.lines().next().unwrap_or_default())
            }
        })
    }

    /// Writes a node's settings to `file`, and does whatever else must precede its first start.
    pub(crate) fn install(self, site: &Site, file: &Path, settings: &str) -> Result<()> {
        match self {
            Self::Klamm => fs::write(file, settings)?,
            Self::Kafka => {
                fs::write(file, [settings, KAFKA_SETTINGS].concat())?;
                let format = ["storage", "format", "--cluster-id", KAFKA_CLUSTER_ID, "--config"];
                output(site.kafka().args(format).arg(file))?;
            }
        }
        Ok(())
    }

    pub(crate) fn broker(self, site: &Site, file: &Path) -> Command {
        let (mut command, verb) = match self {
            Self::Klamm => (site.klamm(), "broker"),
            Self::Kafka => (site.kafka(), "server-start"),
        };
        command.arg(verb).arg(file).env("KAFKA_OPTS", KAFKA_JVM_OPTIONS);
        command
    }

    /// MirrorMaker 2 gets the same options as a broker, with the heap of `connect-mirror-maker.sh`.
    pub(crate) fn mirror(self, site: &Site, file: &Path) -> Command {
        let (mut command, verb): (_, &[_]) = match self {
            Self::Klamm => (site.klamm(), &["mirror", "run"]),
            Self::Kafka => (site.kafka(), &["connect-mirror-maker"]),
        };
        command
            .args(verb)
            .arg(file)
            .env("KAFKA_OPTS", [KAFKA_JVM_OPTIONS, "-Xms256M -Xmx2G"].join(" "));
        command
    }

    /// The least time to spend warming up. A JVM compiles a path only after much use, and the JVMs
    /// share the cores to do it on.
    pub(crate) fn warm_up(self, brokers: usize) -> Duration {
        Duration::from_secs(match self {
            Self::Klamm => 1,
            Self::Kafka => 15 + 15 * brokers as u64,
        })
    }

    /// The quorum's leader, given one node's description of the cluster and its data directory.
    pub(crate) fn controller(self, cluster: &ClusterDescription, data: &Path) -> Result<NodeId> {
        let controller = match self {
            Self::Klamm => cluster.controller,
            // What Kafka tells its clients is a broker picked at random.
            Self::Kafka => {
                let state = fs::read(data.join("__cluster_metadata-0/quorum-state"))?;
                let mut state: serde_json::Value = serde_json::from_slice(&state)?;
                NodeId::from_wire(serde_json::from_value(state["leaderId"].take())?)
            }
        };
        controller.context("the cluster has no controller")
    }
}
