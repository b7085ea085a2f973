//! Child processes, and what /proc says of them.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, waitid};

/// Writing this to `clear_refs` resets the peak of resident memory.
const RESET_PEAK: &str = "5";

/// Runs a program to its end, and returns what it printed.
pub(crate) fn output(command: &mut Command) -> Result<String> {
    let output = command.stderr(Stdio::inherit()).output();
    let output = output.with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed: {}", output.status);
    Ok(String::from_utf8(output.stdout)?.trim().to_owned())
}

/// A running broker or client. Dropping it is `kill -9`, and returns when the process is gone.
pub(crate) struct Process(Child);

#[derive(Clone, Copy, Default)]
pub(crate) struct Usage {
    pub(crate) resident_mb: f64,
    pub(crate) peak_mb: f64,
    pub(crate) descriptors: usize,
}

impl Usage {
    pub(crate) fn max(self, other: Self) -> Self {
        Self {
            resident_mb: self.resident_mb.max(other.resident_mb),
            peak_mb: self.peak_mb.max(other.peak_mb),
            descriptors: self.descriptors.max(other.descriptors),
        }
    }
}

impl Process {
    pub(crate) fn spawn(mut command: Command, log: &Path) -> Result<Self> {
        let log = File::create(log)?;
        let child = command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log).spawn();
        Ok(Self(child.with_context(|| format!("cannot run {command:?}"))?))
    }

    /// With its input and output. What it logs goes to the benchmark's standard error.
    pub(crate) fn converse(mut command: Command) -> Result<(Self, ChildStdin, ChildStdout)> {
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child = child.with_context(|| format!("cannot run {command:?}"))?;
        let (input, output) = child.stdin.take().zip(child.stdout.take()).context("no pipes")?;
        Ok((Self(child), input, output))
    }

    pub(crate) fn has_ended(&mut self) -> Result<bool> {
        Ok(self.0.try_wait()?.is_some())
    }

    /// Sends SIGTERM, and waits for the end.
    pub(crate) fn stop(mut self) -> Result<()> {
        kill_process(Pid::from_child(&self.0), Signal::TERM)?;
        Ok(self.0.wait().map(drop)?)
    }

    /// Sends SIGSTOP, and returns when it has taken effect.
    pub(crate) fn freeze(&self) -> Result<()> {
        let pid = Pid::from_child(&self.0);
        kill_process(pid, Signal::STOP)?;
        waitid(WaitId::Pid(pid), WaitIdOptions::STOPPED)?;
        Ok(())
    }

    /// User and system time, of all the threads that it has had.
    pub(crate) fn cpu(&self) -> Result<Duration> {
        let stat = self.entry()?.stat()?;
        Ok(Duration::from_secs(stat.utime + stat.stime)
            / u32::try_from(procfs::ticks_per_second())?)
    }

    pub(crate) fn usage(&self) -> Result<Usage> {
        let (status, descriptors) = (self.entry()?.status()?, self.entry()?.fd_count()?);
        let (now, peak) = status.vmrss.zip(status.vmhwm).context("the process has ended")?;
        let megabytes = |kibibytes: u64| (kibibytes << 10) as f64 / 1e6;
        Ok(Usage { resident_mb: megabytes(now), peak_mb: megabytes(peak), descriptors })
    }

    pub(crate) fn reset_peak(&self) -> Result<()> {
        Ok(fs::write(format!("/proc/{}/clear_refs", self.0.id()), RESET_PEAK)?)
    }

    fn entry(&self) -> Result<procfs::process::Process> {
        Ok(procfs::process::Process::new(self.0.id().try_into()?)?)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _fails_only_if_gone = self.0.kill().and_then(|()| self.0.wait());
    }
}
