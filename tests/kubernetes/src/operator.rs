//! The operator under test, installed from the chart.

use std::process::Command;

use anyhow::{Context, Result};

use crate::command::output;
use crate::namespace::Namespace;
use crate::{ROOT, wait};

/// The release, and its namespace. Helm refuses to install it beside another release's CRDs, which
/// keeps the tests off a cluster where Klamm is in use.
const RELEASE: &str = "klamm-test";

#[derive(Clone)]
pub(crate) struct Operator {
    home: Namespace,
}

impl Operator {
    /// `image` is `REPOSITORY:TAG`; without it, the chart's default is used.
    pub(crate) fn install(context: &str, image: Option<&str>) -> Result<Self> {
        let mut values = "logLevel=info\\,klamm_operator=debug".to_owned();
        if let Some(image) = image {
            let (repository, tag) = image.rsplit_once(':').context("the image needs a tag")?;
            values += &format!(",image.repository={repository},image.tag={tag}");
        }
        let operator = Self { home: Namespace::create(context, RELEASE)? };
        let chart = format!("{ROOT}/charts/klamm");
        if let Err(error) = operator.helm(&["install", RELEASE, &chart, "--set-string", &values]) {
            operator.home.start_deleting()?;
            return Err(error);
        }
        Ok(operator)
    }

    /// Leaves only the CRDs, as the chart always does.
    pub(crate) fn uninstall(&self) -> Result<()> {
        // Finalizers need the operator.
        wait::until(|| {
            let left = self.home.kubectl(&["get", "klamm", "--all-namespaces", "--output=name"])?;
            anyhow::ensure!(left.is_empty(), "resources are left: {left}");
            Ok(())
        })?;
        self.helm(&["uninstall", RELEASE])?;
        self.home.delete(&["namespace", RELEASE])
    }

    pub(crate) fn namespace_for(&self, scenario: usize) -> Result<Namespace> {
        Namespace::create(&self.home.context, &format!("{RELEASE}-{scenario}"))
    }

    /// Ends the operator, and waits for the next one to run.
    pub(crate) fn restart(&self) -> Result<()> {
        self.home.delete(&["pods", "--all"])?;
        wait::until(|| self.log().map(drop))
    }

    /// The lines that the running operator has logged about resources in `namespace`.
    pub(crate) fn log_about(&self, namespace: &Namespace) -> Result<Vec<String>> {
        let suffix = format!(".{} ", namespace.name);
        Ok(self.log()?.lines().filter(|line| line.contains(&suffix)).map(str::to_owned).collect())
    }

    fn log(&self) -> Result<String> {
        self.home.kubectl(&["logs", &format!("deployment/{RELEASE}-operator")])
    }

    fn helm(&self, arguments: &[&str]) -> Result<()> {
        let Namespace { context, name } = &self.home;
        let place = ["--kube-context", context, "--namespace", name];
        output(Command::new("helm").args(place).args(arguments).arg("--wait")).map(drop)
    }
}
