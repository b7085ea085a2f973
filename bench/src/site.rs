//! Where the programs under test are, and where they may write.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::process::output;

#[derive(Clone, clap::Args)]
pub(crate) struct Site {
    /// The top of the repository, with the release binaries built.
    #[arg(long)]
    pub(crate) root: PathBuf,
    /// An empty directory on the file system to measure.
    #[arg(long)]
    pub(crate) scratch: PathBuf,
}

impl Site {
    pub(crate) fn klamm(&self) -> Command {
        self.command("target/release/klamm")
    }

    pub(crate) fn kafka(&self) -> Command {
        self.command("scripts/kafka")
    }

    pub(crate) fn floor(&self) -> Command {
        self.command("target/release/floor")
    }

    /// One of the benchmark's classes, with the client of the Kafka under test.
    pub(crate) fn java(&self, class: &str) -> Result<Command> {
        let (own, kafka) =
            (self.root.join("target/release/classes"), output(self.kafka().arg("classpath"))?);
        let mut command = self.tethered("java".into());
        command.args(["-cp", &format!("{}:{kafka}", own.display()), class]);
        Ok(command)
    }

    /// `command`, as a process that cannot raise its limit on open files.
    pub(crate) fn limit_descriptors(command: Command, limit: u32) -> Command {
        let mut limited = Command::new("prlimit");
        limited
            .arg(format!("--nofile={limit}"))
            .arg(command.get_program())
            .args(command.get_args());
        limited.envs(command.get_envs().filter_map(|(key, value)| Some((key, value?))));
        limited
    }

    fn command(&self, program: &str) -> Command {
        self.tethered(self.root.join(program))
    }

    /// The program dies with the benchmark, however that ends: Ctrl-C alone would leave a stopped
    /// broker behind.
    fn tethered(&self, program: PathBuf) -> Command {
        let mut command = Command::new("setpriv");
        command.args(["--pdeathsig", "KILL"]).arg(program);
        command.current_dir(&self.scratch);
        command
    }
}
