//! The `klamm` command.

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod allocator;
mod broker;
mod dev;
mod kafka_names;
mod rebuild_quorum;
mod version;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser};
use klamm_telemetry::{LogFormat, Style};
use klamm_tools::{ClosedPipe, OwnTool, Tool, stop_signal};

const USAGE_ERROR: u8 = 2;

/// Kafka for Kubernetes, without a JVM.
#[derive(Parser)]
// Kafka's tools take any unambiguous start of a flag.
#[command(name = "klamm", version, propagate_version = true, infer_long_args = true)]
enum Command {
    Broker(broker::Options),
    Dev(dev::Options),
    #[command(subcommand)]
    RebuildQuorum(rebuild_quorum::Step),
    #[command(flatten)]
    Tool(Box<Tool>),
    #[command(flatten)]
    OwnTool(Box<OwnTool>),
    /// Print a script with which a shell completes commands and flags.
    Completions {
        shell: clap_complete::Shell,
    },
    Links(kafka_names::LinkOptions),
    Version(version::Options),
}

impl Command {
    fn logging(&self) -> (LogFormat, Style) {
        match self {
            Self::Broker(options) => (options.logging.log_format, Style::Service),
            Self::OwnTool(tool) if let Some(logging) = tool.service_logging() => {
                (logging.log_format, Style::Service)
            }
            Self::Tool(_) | Self::OwnTool(_) => (LogFormat::Text, Style::Tool),
            _ => (LogFormat::Text, Style::Service),
        }
    }
}

/// The cause of the failure is in the log already.
#[derive(Debug, thiserror::Error)]
#[error("see the log")]
struct Logged;

fn main() -> ExitCode {
    let outcome = kafka_names::translate(std::env::args_os().collect())
        .and_then(|arguments| run(Command::try_parse_from(arguments)?));
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    if error.is::<ClosedPipe>() {
        return ExitCode::SUCCESS;
    }
    if error.is::<Logged>() {
        return ExitCode::FAILURE;
    }
    let (cause, status) = match error.downcast_ref() {
        Some(usage) => (usage_error(usage), ExitCode::from(USAGE_ERROR)),
        None => (format!("{error:#}"), ExitCode::FAILURE),
    };
    // With standard error gone too, the status is all that can be said.
    let _ = writeln!(io::stderr(), "klamm: {cause}");
    status
}

/// The cause on one line. Where help was asked for, prints that and exits.
fn usage_error(error: &clap::Error) -> String {
    if !error.use_stderr() || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand {
        error.exit();
    }
    let text = error.to_string();
    let paragraphs = text.trim_start_matches("error: ").split("\n\n");
    let cause =
        paragraphs.take_while(|it| !it.starts_with("Usage:") && !it.starts_with("For more"));
    Vec::from_iter(cause.map(|it| Vec::from_iter(it.lines().map(str::trim)).join(" "))).join("; ")
}

fn run(command: Command) -> anyhow::Result<()> {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    if matches!(command, Command::Broker(_)) {
        allocator::restrain();
    }
    let (format, style) = command.logging();
    klamm_server::start_logging(format, style)?;
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .thread_name("klamm-data")
        .max_blocking_threads(64)
        .enable_all()
        .build()?;
    let outcome = runtime.block_on(async {
        match command {
            Command::Broker(options) => broker::run(options, stop_signal()?).await,
            Command::Dev(options) => dev::run(options, stop_signal()?).await,
            Command::RebuildQuorum(step) => step.run().await,
            Command::Tool(tool) => tool.run().await,
            Command::OwnTool(tool) => tool.run().await,
            Command::Completions { shell } => print_completions(shell),
            Command::Links(options) => kafka_names::link(options),
            Command::Version(options) => version::run(options),
        }
    });
    // After a failure, a thread may be stuck on the disk for good.
    runtime.shutdown_background();
    match outcome {
        // Whatever collects such a log would choke on a line of text.
        Err(error) if format == LogFormat::Json => {
            tracing::error!("{error:#}");
            Err(Logged.into())
        }
        outcome => outcome,
    }
}

fn print_completions(shell: clap_complete::Shell) -> anyhow::Result<()> {
    // Into memory first, since the generator panics on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "klamm", &mut script);
    let mut stdout = klamm_tools::Stdout::new();
    stdout.write_all(&script)?;
    stdout.flush()
}
