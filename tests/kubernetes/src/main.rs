//! Uses Klamm on a real Kubernetes as a user would: with Helm, kubectl and other people's clients.
//!
//! Every command names the context in `KLAMM_TEST_CONTEXT`; the current one is never used. Each
//! scenario has a namespace of its own, which enforces the `restricted` pod security standard.

mod clients;
mod command;
mod namespace;
mod operator;
mod producer;
mod scenarios;
mod wait;

use std::process::ExitCode;

use anyhow::{Context, Result};
use libtest_mimic::{Arguments, Trial};

use crate::namespace::Namespace;
use crate::operator::Operator;
use crate::scenarios::Scenario;

/// The top of the repository.
const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

fn main() -> Result<ExitCode> {
    // The scenarios share one operator, and some restart it.
    let arguments = Arguments { test_threads: Some(1), ..Arguments::from_args() };
    let context = std::env::var("KLAMM_TEST_CONTEXT")
        .context("KLAMM_TEST_CONTEXT must name a context; tests/kubernetes/run brings its own")?;
    let operator = Operator::install(&context, std::env::var("KLAMM_TEST_IMAGE").ok().as_deref())?;

    let trials = scenarios::ALL.iter().enumerate().map(|(number, &(name, scenario))| {
        let operator = operator.clone();
        Trial::test(name, move || {
            run(&operator, number, scenario).map_err(|error| format!("{error:#}").into())
        })
    });
    let conclusion = libtest_mimic::run(&arguments, trials.collect());
    operator.uninstall()?;
    Ok(conclusion.exit_code())
}

fn run(operator: &Operator, number: usize, scenario: Scenario) -> Result<()> {
    let namespace = operator.namespace_for(number)?;
    let outcome = scenario(&namespace, operator);
    if outcome.is_err() {
        eprintln!("{}", evidence(&namespace, operator).unwrap_or_else(|error| error.to_string()));
    }
    outcome.and(namespace.start_deleting())
}

fn evidence(namespace: &Namespace, operator: &Operator) -> Result<String> {
    let mut parts = vec![
        namespace.kubectl(&["get", "klamm,pods,pvc,pdb", "--output=wide"])?,
        namespace.kubectl(&["events"])?,
        operator.log_about(namespace)?.join("\n"),
    ];
    for pod in namespace.kubectl(&["get", "pods", "--output=name"])?.lines() {
        let log = namespace.kubectl(&["logs", "--prefix", "--tail=60", pod]);
        parts.push(log.unwrap_or_else(|error| error.to_string()));
    }
    Ok(parts.join("\n"))
}
