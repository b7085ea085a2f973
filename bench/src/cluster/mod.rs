//! Broker processes on loopback.
//!
//! Klamm's own client sets the stage here, for both systems.

mod node;
mod setup;
mod topics;

use std::collections::BTreeMap;
use std::io::{Write, read_to_string};
use std::net::TcpStream;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use klamm_client::{Admin, ClientSecurity, ClusterDescription, Connection};
use klamm_wire::{Address, NodeId, Request};
use tokio::runtime::{self, Runtime};

use self::node::{Node, Ports};
pub(crate) use self::setup::{Setup, Side};
pub(crate) use self::topics::NewTopic;
use crate::process::{Process, Usage};
use crate::site::Site;
use crate::system::System;

const CLIENT_ID: &str = "klamm-bench";
const PATIENCE: Duration = Duration::from_secs(180);

/// Every node is a broker and a voter. Dropping the cluster kills them and deletes their data.
pub(crate) struct Cluster {
    site: Site,
    system: System,
    setup: Setup,
    nodes: BTreeMap<NodeId, Node>,
    side_security: BTreeMap<NodeId, ClientSecurity>,
    runtime: Runtime,
    topics_created: usize,
}

/// One listener of each broker.
#[derive(Clone)]
pub(crate) struct Entrance(BTreeMap<NodeId, (Address, ClientSecurity)>);

impl Entrance {
    pub(crate) async fn connect(&self, id: NodeId) -> Result<Connection> {
        let (address, security) = &self.0[&id];
        Ok(Connection::open(address, CLIENT_ID, security).await?)
    }

    pub(crate) fn bootstrap_servers(&self) -> String {
        Vec::from_iter(self.0.values().map(|(address, _)| address.to_string())).join(",")
    }
}

impl Cluster {
    pub(crate) fn started(site: &Site, system: System, setup: Setup) -> Result<Self> {
        let mut cluster = Self::prepare(site, system, setup)?;
        cluster.start()?;
        Ok(cluster)
    }

    /// Does all that comes before starting the processes.
    pub(crate) fn prepare(site: &Site, system: System, setup: Setup) -> Result<Self> {
        let mut ports = Ports::default();
        let ids = (1..).map(NodeId).take(setup.brokers);
        let nodes = ids.map(|id| Ok((id, Node::new(site, &setup, &mut ports)?)));
        let nodes: BTreeMap<_, _> = nodes.collect::<Result<_>>()?;
        let voters = nodes.iter().map(|(id, node)| format!("{id}@{}", node.controller_address));
        let (voters, mut side_security) = (Vec::from_iter(voters).join(","), BTreeMap::new());
        for (&id, node) in &nodes {
            if matches!(setup.side_listener, Some(Side::Tls)) {
                side_security.insert(id, setup::issue_certificate(node)?);
            }
            system.install(site, &node.settings_file(), &setup.settings(id, node, &voters))?;
        }
        let runtime = runtime::Builder::new_current_thread().enable_all().build()?;
        let site = site.clone();
        Ok(Self { site, system, setup, nodes, side_security, runtime, topics_created: 0 })
    }

    pub(crate) fn site(&self) -> &Site {
        &self.site
    }

    pub(crate) fn size(&self) -> usize {
        self.nodes.len()
    }

    pub(crate) fn entrance(&self) -> Entrance {
        let plain = |(&id, node): (_, &Node)| (id, (node.address.clone(), Default::default()));
        Entrance(self.nodes.iter().map(plain).collect())
    }

    pub(crate) fn side_entrance(&self) -> Entrance {
        let security = |id| self.side_security.get(id).cloned().unwrap_or_default();
        Entrance(
            self.nodes
                .iter()
                .map(|(id, it)| (*id, (it.side_address.clone(), security(id))))
                .collect(),
        )
    }

    pub(crate) fn metrics_addresses(&self) -> Vec<Address> {
        self.nodes.values().map(|node| node.metrics_address.clone()).collect()
    }

    /// Starts the nodes that are not running, and waits until all are healthy.
    pub(crate) fn start(&mut self) -> Result<()> {
        for node in self.nodes.values_mut().filter(|node| node.process.is_none()) {
            let command = self.system.broker(&self.site, &node.settings_file());
            let command = self.setup.descriptors.into_iter().fold(command, Site::limit_descriptors);
            node.process = Some(Process::spawn(command, &node.log_file())?);
        }
        self.wait_until("the brokers to start", Self::describe_if_healthy).map(drop)
    }

    /// Sends SIGTERM, and waits for the end.
    pub(crate) fn stop(&mut self, id: NodeId) -> Result<()> {
        self.nodes.get_mut(&id).and_then(|node| node.process.take()).map_or(Ok(()), Process::stop)
    }

    pub(crate) fn kill(&mut self, id: NodeId) {
        self.nodes.entry(id).and_modify(|node| node.process = None);
    }

    pub(crate) fn freeze(&self, id: NodeId) -> Result<()> {
        self.nodes[&id].process.iter().try_for_each(Process::freeze)
    }

    pub(crate) fn controller(&mut self) -> Result<NodeId> {
        let description = self.wait_until("a healthy cluster", Self::describe_if_healthy)?;
        self.system.controller(&description, &self.nodes[&self.any_running()?].data())
    }

    /// What all the brokers together have spent.
    pub(crate) fn cpu(&self) -> Result<Duration> {
        self.processes().map(Process::cpu).sum()
    }

    /// Each figure is that of the broker with the highest.
    pub(crate) fn usage(&self) -> Result<Usage> {
        self.processes().try_fold(Usage::default(), |most, it| Ok(most.max(it.usage()?)))
    }

    pub(crate) fn reset_peak(&self) -> Result<()> {
        self.processes().try_for_each(Process::reset_peak)
    }

    pub(crate) fn processes(&self) -> impl Iterator<Item = &Process> {
        self.nodes.values().filter_map(|node| node.process.as_ref())
    }

    pub(crate) fn running(&self) -> impl Iterator<Item = NodeId> {
        self.nodes.iter().filter(|(_, node)| node.process.is_some()).map(|(&id, _)| id)
    }

    pub(crate) fn any_running(&self) -> Result<NodeId> {
        self.running().next().context("no broker runs")
    }

    /// One request, on a connection of its own.
    pub(crate) fn call<R: Request>(&self, id: NodeId, request: &R) -> Result<R::Response> {
        self.runtime.block_on(async { Ok(self.entrance().connect(id).await?.call(request).await?) })
    }

    pub(crate) fn ask<T, E>(&self, request: impl AsyncFnOnce(&Admin) -> Result<T, E>) -> Result<T>
    where
        anyhow::Error: From<E>,
    {
        Ok(self.runtime.block_on(request(&self.nodes[&self.any_running()?].admin))?)
    }

    /// Fails unless all nodes see all brokers and the same topics, with every replica in sync.
    fn describe_if_healthy(&mut self) -> Result<ClusterDescription> {
        let size = self.size();
        let mut agreed: Option<ClusterDescription> = None;
        for (id, node) in &self.nodes {
            let seen = self.runtime.block_on(node.admin.describe_cluster())?;
            ensure!(seen.brokers.len() == size, "node {id} sees only {:?}", seen.brokers);
            for partition in seen.topics.iter().flat_map(|topic| &topic.partitions) {
                let is_whole = partition.isr_nodes.len() == partition.replica_nodes.len();
                ensure!(is_whole && partition.leader_id.is_some(), "node {id} sees {partition:?}");
            }
            let topics = seen.topics.len();
            ensure!(agreed.get_or_insert(seen).topics.len() == topics, "the nodes' topics differ");
        }
        agreed.context("the cluster is empty")
    }

    pub(crate) fn wait_until<T>(
        &mut self,
        what: &str,
        mut probe: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let deadline = Instant::now() + PATIENCE;
        loop {
            self.nodes.values_mut().try_for_each(Node::check_running)?;
            match probe(self) {
                Err(_) if Instant::now() < deadline => sleep(self.setup.poll_interval),
                outcome => return outcome.with_context(|| format!("gave up waiting for {what}")),
            }
        }
    }
}

/// The whole response of a metrics listener.
pub(crate) fn scrape(address: &Address) -> Result<String> {
    let mut stream = TcpStream::connect((address.host.as_str(), address.port))?;
    stream.write_all(b"GET /metrics HTTP/1.0\r\n\r\n")?;
    Ok(read_to_string(stream)?)
}
