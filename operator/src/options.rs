//! The command line, which the chart writes from its values.

/// Runs Klamm clusters and topics on Kubernetes.
#[derive(Clone, Debug, clap::Parser)]
#[command(version)]
pub struct Options {
    /// Where brokers' images come from.
    #[arg(long, default_value = "klamm")]
    pub image_repository: String,
    /// The tag for a new cluster that names no version.
    #[arg(long, default_value = env!("CARGO_PKG_VERSION"))]
    pub image_tag: String,
    /// When brokers' images are pulled.
    #[arg(long, default_value = "IfNotPresent", value_parser = ["Always", "IfNotPresent", "Never"])]
    pub image_pull_policy: String,
    /// A Secret, in each cluster's namespace, to pull images with. May be repeated.
    #[arg(long = "image-pull-secret", value_name = "NAME")]
    pub image_pull_secrets: Vec<String>,
    /// The DNS domain of this Kubernetes cluster.
    #[arg(long, default_value = "cluster.local")]
    pub cluster_domain: String,
}
