//! One broker's process, addresses and files.

use std::fs;
use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::PathBuf;

use anyhow::{Result, bail};
use klamm_client::Admin;
use klamm_wire::Address;
use tempfile::TempDir;

use super::CLIENT_ID;
use super::setup::{Setup, Side};
use crate::distance::relay;
use crate::process::Process;
use crate::site::Site;

pub(super) struct Node {
    // Before the directory, so that it has stopped writing when that is deleted.
    pub(super) process: Option<Process>,
    directory: TempDir,
    pub(super) address: Address,
    pub(super) controller_address: Address,
    pub(super) metrics_address: Address,
    /// Where the side listener binds, and where clients reach it.
    pub(super) side_bound: Address,
    pub(super) side_address: Address,
    pub(super) admin: Admin,
}

/// Holds the ports that it has picked, so that none is picked twice.
#[derive(Default)]
pub(super) struct Ports(Vec<TcpListener>);

impl Ports {
    fn pick(&mut self) -> io::Result<SocketAddr> {
        self.0.push_mut(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?).local_addr()
    }
}

impl Node {
    pub(super) fn new(site: &Site, setup: &Setup, ports: &mut Ports) -> Result<Self> {
        let named = |it: SocketAddr| Address { host: it.ip().to_string(), port: it.port() };
        let (address, side_bound) = (named(ports.pick()?), ports.pick()?);
        let side_address = match setup.side_listener {
            Some(Side::Distant(round_trip)) => relay(side_bound, round_trip)?,
            _ => side_bound,
        };
        Ok(Self {
            process: None,
            directory: TempDir::new_in(&site.scratch)?,
            admin: Admin::new(vec![address.clone()], CLIENT_ID),
            address,
            controller_address: named(ports.pick()?),
            metrics_address: named(ports.pick()?),
            side_bound: named(side_bound),
            side_address: named(side_address),
        })
    }

    pub(super) fn settings_file(&self) -> PathBuf {
        self.directory.path().join("server.properties")
    }

    pub(super) fn key_file(&self) -> PathBuf {
        self.directory.path().join("key.pem")
    }

    pub(super) fn log_file(&self) -> PathBuf {
        self.directory.path().join("broker.log")
    }

    pub(super) fn data(&self) -> PathBuf {
        self.directory.path().join("data")
    }

    pub(super) fn check_running(&mut self) -> Result<()> {
        if let Some(process) = &mut self.process
            && process.has_ended()?
        {
            bail!("a broker has ended. Its log:\n{}", fs::read_to_string(self.log_file())?);
        }
        Ok(())
    }
}
