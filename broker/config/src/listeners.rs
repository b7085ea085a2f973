//! Where a node listens, and where others reach it.

use std::net::IpAddr;

use klamm_wire::Address;

use crate::node_keys::*;
use crate::properties::Checked;
use crate::{ConfigError, Key, Roles};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listener {
    /// In upper case.
    pub name: String,
    /// An empty host is every interface, and port 0 is any free port.
    pub bind: Address,
    /// Port 0 stands for the port that gets bound.
    pub advertised: Address,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listeners {
    /// Those that speak Kafka's protocol. Empty on a node that is only a controller.
    pub kafka: Vec<Listener>,
    /// The name of the one that followers fetch from.
    pub inter_broker: String,
    /// Every node has one, since every node receives the metadata log.
    pub controller: Listener,
}

impl Listeners {
    pub(crate) fn parse(properties: Checked, roles: Roles) -> Result<Self, ConfigError> {
        let controller_names: Vec<_> =
            properties.list(&CONTROLLER_LISTENER_NAMES).map(str::to_uppercase).collect();
        let (controllers, kafka): (Vec<_>, Vec<_>) = declared(properties, &controller_names)?
            .into_iter()
            .partition(|listener| controller_names.contains(&listener.name));
        if controllers.len() > 1 {
            return Err(properties.invalid(&LISTENERS, "only one controller listener is supported"));
        }
        if kafka.is_empty() == roles.broker {
            let problem = match roles.broker {
                true => "a broker needs a listener besides the controller listener",
                false => "a node that is not a broker has only a controller listener",
            };
            return Err(properties.invalid(&LISTENERS, problem));
        }

        let named =
            |name: &str| kafka.iter().find(|listener| listener.name.eq_ignore_ascii_case(name));
        let inter_broker =
            match properties.given(&INTER_BROKER_LISTENER_NAME).filter(|_| roles.broker) {
                Some(name) => Some(named(name).ok_or_else(|| {
                    properties
                        .invalid(&INTER_BROKER_LISTENER_NAME, "no broker listener has that name")
                })?),
                None => named("PLAINTEXT").or(kafka.first()),
            };
        let beside = |listener: &Listener| Listener {
            name: controller_names.first().cloned().unwrap_or_default(),
            bind: Address { port: 0, ..listener.bind.clone() },
            advertised: Address { port: 0, ..listener.advertised.clone() },
        };
        let controller = (controllers.into_iter().next().or(inter_broker.map(beside)))
            .ok_or_else(|| properties.invalid(&LISTENERS, "a node needs a listener"))?;
        let inter_broker = inter_broker.map(|listener| listener.name.clone()).unwrap_or_default();
        Ok(Self { kafka, inter_broker, controller })
    }
}

impl Listener {
    /// Whether `address`, seen from this machine, is plainly this listener.
    pub(crate) fn is_at(&self, address: &Address) -> bool {
        let is_local = |host: &str| matches!(host, "localhost" | "127.0.0.1" | "::1");
        let serves_locally = is_local(&self.bind.host) || is_wildcard(&self.bind.host);
        *address == self.advertised
            || (address.port == self.bind.port && is_local(&address.host) && serves_locally)
    }
}

fn declared(
    properties: Checked,
    controller_names: &[String],
) -> Result<Vec<Listener>, ConfigError> {
    let bound = endpoints(properties, &LISTENERS)?;
    let advertised = endpoints(properties, &ADVERTISED_LISTENERS)?;
    if let Some((name, _)) =
        advertised.iter().find(|(name, _)| bound.iter().all(|(other, _)| other != name))
    {
        return Err(properties.invalid(&ADVERTISED_LISTENERS, format!("`listeners` has no {name}")));
    }
    let listener = |(name, bind): (String, Address)| {
        check_plaintext(properties, &name)?;
        let (key, address) = match advertised.iter().find(|(other, _)| *other == name) {
            Some((_, address)) => (&ADVERTISED_LISTENERS, address),
            None => (&LISTENERS, &bind),
        };
        // Kafka lets a controller listener alone go without an address of its own.
        let host = match address.host.as_str() {
            host if !is_wildcard(host) => host.to_owned(),
            host if host.is_empty() || controller_names.contains(&name) => host_name(),
            host => {
                let problem = format!(
                    "clients cannot reach {host}: give {name} a host in advertised.listeners"
                );
                return Err(properties.invalid(key, problem));
            }
        };
        Ok(Listener { advertised: Address { host, port: address.port }, name, bind })
    };
    bound.iter().cloned().map(listener).collect()
}

fn endpoints(properties: Checked, key: &Key) -> Result<Vec<(String, Address)>, ConfigError> {
    let mut endpoints: Vec<(String, Address)> = Vec::new();
    for item in properties.list(key) {
        let malformed = || properties.invalid(key, format!("{item:?} is not NAME://HOST:PORT"));
        let (name, address) =
            item.split_once("://").filter(|(name, _)| !name.is_empty()).ok_or_else(malformed)?;
        let name = name.to_uppercase();
        if endpoints.iter().any(|(other, _)| *other == name) {
            return Err(properties.invalid(key, format!("two listeners are called {name}")));
        }
        endpoints.push((name, address.parse().map_err(|_| malformed())?));
    }
    Ok(endpoints)
}

/// A listener that was meant to be secure must never open without.
fn check_plaintext(properties: Checked, name: &str) -> Result<(), ConfigError> {
    let mut protocol =
        ["SSL", "SASL_PLAINTEXT", "SASL_SSL"].contains(&name).then_some((&LISTENERS, name));
    let map = &LISTENER_SECURITY_PROTOCOL_MAP;
    for item in properties.list(map) {
        let (listener, mapped) = item
            .split_once(':')
            .ok_or_else(|| properties.invalid(map, format!("{item:?} is not NAME:PROTOCOL")))?;
        if listener.trim().eq_ignore_ascii_case(name) {
            protocol = Some((map, mapped.trim()));
        }
    }
    match protocol.filter(|(_, protocol)| !protocol.eq_ignore_ascii_case("PLAINTEXT")) {
        Some((key, protocol)) => Err(properties.invalid(
            key,
            format!("the listener {name} uses {protocol}; only PLAINTEXT is supported"),
        )),
        None => Ok(()),
    }
}

fn is_wildcard(host: &str) -> bool {
    host.is_empty() || host.parse().is_ok_and(|address: IpAddr| address.is_unspecified())
}

fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}
