//! Where the programs under test are, and where they may write.

use std::path::PathBuf;
use std::process::Command;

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

    /// The program dies with the benchmark, however that ends: Ctrl-C alone would leave a stopped
    /// broker behind.
    fn command(&self, program: &str) -> Command {
        let mut command = Command::new("setpriv");
        command.args(["--pdeathsig", "KILL"]).arg(self.root.join(program));
        command.current_dir(&self.scratch);
        command
    }
}
