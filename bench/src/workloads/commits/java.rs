//! Apache Kafka's own producers, in the JVM of `bench/Commits.java`, which has the lines it speaks.

use std::fmt::Arguments;
use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{ChildStdin, ChildStdout};
use std::time::Duration;

use anyhow::{Context, Result};

use super::{Producers, Tally};
use crate::cluster::Cluster;
use crate::process::Process;
use crate::site::Site;

pub(super) struct Java {
    commands: ChildStdin,
    replies: Lines<BufReader<ChildStdout>>,
    _process: Process,
}

impl Java {
    pub(super) fn start(site: &Site) -> Result<Self> {
        let (process, commands, replies) = Process::converse(site.java("Commits")?)?;
        Ok(Self { commands, replies: BufReader::new(replies).lines(), _process: process })
    }

    pub(super) fn open(
        &mut self,
        cluster: &Cluster,
        topic: &str,
        count: usize,
    ) -> Result<impl Producers + use<'_>> {
        self.ask(format_args!("open {} {topic} {count}", cluster.entrance().bootstrap_servers()))?;
        Ok(Open(self))
    }

    fn ask(&mut self, command: Arguments) -> Result<String> {
        writeln!(self.commands, "{command}")?;
        Ok(self.replies.next().context("the Java client has ended")??)
    }
}

struct Open<'a>(&'a mut Java);

impl Producers for Open<'_> {
    fn commit_for(&mut self, span: Duration) -> Result<Vec<Tally>> {
        let reply = self.0.ask(format_args!("commit {}", span.as_nanos()))?;
        let tally = |word: &str| {
            let (commits, nanos) = word.split_once('/').context("a tally without its time")?;
            Ok(Tally { commits: commits.parse()?, elapsed: Duration::from_nanos(nanos.parse()?) })
        };
        reply.split(' ').map(tally).collect()
    }
}

impl Drop for Open<'_> {
    fn drop(&mut self) {
        let _the_next_command_fails_too = self.0.ask(format_args!("close"));
    }
}
