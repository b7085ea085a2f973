//! The `klamm` command.

mod broker;
mod dev;

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use clap::Parser;
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::EnvFilter;

/// What is logged unless `RUST_LOG` says otherwise.
const DEFAULT_LOG_FILTER: &str = "info,openraft=off";

/// Kafka for Kubernetes, without a JVM.
#[derive(Parser)]
#[command(name = "klamm", version)]
enum Command {
    Broker(broker::Options),
    Dev(dev::Options),
}

fn main() -> ExitCode {
    let command = Command::parse();
    tracing_subscriber::fmt()
        .with_env_filter(
            EnvFilter::try_from_default_env().unwrap_or_else(|_| DEFAULT_LOG_FILTER.into()),
        )
        .with_writer(io::stderr)
        .with_ansi(io::stderr().is_terminal())
        .with_target(false)
        .init();
    match run(command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("klamm: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(command: Command) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .thread_name("klamm-data")
        .max_blocking_threads(64)
        .enable_all()
        .build()?;
    let outcome = runtime.block_on(async {
        let stop = stop_signal()?;
        match command {
            Command::Broker(options) => broker::run(options, stop).await,
            Command::Dev(options) => dev::run(options, stop).await,
        }
    });
    // After a failure, a thread may be stuck on the disk for good.
    runtime.shutdown_background();
    outcome
}

/// Resolves at the first SIGTERM or SIGINT from now on.
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}
