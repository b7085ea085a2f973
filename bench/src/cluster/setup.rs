//! What kind of cluster a workload needs, and the settings that both systems get for it.

use std::fs;
use std::time::Duration;

use anyhow::Result;
use klamm_client::{ClientConfig, ClientSecurity};
use klamm_wire::NodeId;
use rcgen::{CertifiedKey, generate_simple_self_signed};

use super::node::Node;

#[derive(Clone, Copy)]
pub(crate) struct Setup {
    pub(crate) brokers: usize,
    pub(crate) side_listener: Option<Side>,
    /// For Klamm alone.
    pub(crate) serves_metrics: bool,
    /// The most that a broker may have open.
    pub(crate) descriptors: Option<u32>,
    /// How often to look at what is awaited. Each look at many partitions is itself a load.
    pub(crate) poll_interval: Duration,
    /// Further lines of `server.properties`.
    pub(crate) settings: &'static [&'static str],
}

/// A second listener for clients.
#[derive(Clone, Copy)]
pub(crate) enum Side {
    Tls,
    /// Behind a relay that adds this round trip.
    Distant(Duration),
}

impl Setup {
    pub(crate) const ONE: Self = Self {
        brokers: 1,
        side_listener: None,
        serves_metrics: false,
        descriptors: None,
        poll_interval: Duration::from_millis(5),
        settings: &[],
    };
    pub(crate) const THREE: Self = Self { brokers: 3, ..Self::ONE };

    /// Neither system is told to fsync, which is the default of both: replicas make a write durable.
    pub(super) fn settings(&self, id: NodeId, node: &Node, voters: &str) -> String {
        let (replicas, majority) = (self.brokers, self.brokers / 2 + 1);
        let mut lines = vec![
            format!("node.id={id}"),
            "process.roles=broker,controller".to_owned(),
            "controller.listener.names=CONTROLLER".to_owned(),
            format!("controller.quorum.voters={voters}"),
            format!("log.dirs={}", node.data().display()),
            "auto.create.topics.enable=false".to_owned(),
            format!("default.replication.factor={replicas}"),
            // librdkafka's consumer looks for a coordinator even if it never commits, and no workload
            // should be charged for the 50 partitions that this would create.
            "offsets.topic.num.partitions=1".to_owned(),
            format!("offsets.topic.replication.factor={replicas}"),
            format!("transaction.state.log.replication.factor={replicas}"),
            format!("transaction.state.log.min.isr={majority}"),
            format!("min.insync.replicas={majority}"),
        ];
        lines.extend(self.listeners(node));
        if matches!(self.side_listener, Some(Side::Tls)) {
            lines.push("ssl.keystore.type=PEM".to_owned());
            lines.push(format!("ssl.keystore.location={}", node.key_file().display()));
        }
        if self.serves_metrics {
            lines.push(format!("metrics.listener={}", node.metrics_address));
        }
        lines.extend(self.settings.iter().map(ToString::to_string));
        lines.join("\n") + "\n"
    }

    fn listeners(&self, node: &Node) -> Vec<String> {
        let Node { address, controller_address, side_bound, side_address, .. } = node;
        let usual = format!("listeners=PLAINTEXT://{address},CONTROLLER://{controller_address}");
        let protocol = match self.side_listener {
            None => return vec![usual],
            Some(Side::Tls) => "SSL",
            Some(Side::Distant(_)) => "PLAINTEXT",
        };
        vec![
            format!("{usual},SIDE://{side_bound}"),
            format!("advertised.listeners=PLAINTEXT://{address},SIDE://{side_address}"),
            format!(
                "listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SIDE:{protocol}"
            ),
        ]
    }
}

/// Saves a new key and its certificate for the node. Returns what a client needs to trust it.
pub(super) fn issue_certificate(node: &Node) -> Result<ClientSecurity> {
    let CertifiedKey { cert, signing_key } =
        generate_simple_self_signed([node.address.host.clone()])?;
    fs::write(node.key_file(), signing_key.serialize_pem() + &cert.pem())?;
    let settings =
        [("security.protocol", "SSL".into()), ("ssl.truststore.certificates", cert.pem())];
    let mut config = ClientConfig::new(Vec::new(), "");
    config.configure(&mut settings.map(|(key, value)| (key.to_owned(), value)).into())?;
    Ok(config.security)
}
