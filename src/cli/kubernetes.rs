//! What the commands that talk to Kubernetes share.

use std::path::PathBuf;

use anyhow::{Context, anyhow, ensure};
use kube::config::{Config, KubeConfigOptions, Kubeconfig};

use crate::operator::{Key, Survey, survey};

#[derive(clap::Args)]
#[command(next_help_heading = "Kubernetes")]
pub struct ClusterArgs {
    /// The kubeconfig file [default: as for kubectl]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context [default: its current one]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
}

impl ClusterArgs {
    /// The cluster that kubectl would use, or the one that this runs in.
    pub async fn client(&self) -> anyhow::Result<kube::Client> {
        // Its text already holds its causes, which a context would repeat.
        let unfound = |error| {
            anyhow!("cannot find a Kubernetes cluster; set KUBECONFIG or --kubeconfig, as for kubectl ({error})")
        };
        kube::Client::try_from(self.config().await.map_err(unfound)?).map_err(|error| unfound(error.into()))
    }

    async fn config(&self) -> anyhow::Result<Config> {
        let options = KubeConfigOptions { context: self.context.clone(), ..KubeConfigOptions::default() };
        Ok(match (&self.kubeconfig, &self.context) {
            (Some(path), _) => Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &options).await?,
            (None, Some(_)) => Config::from_kubeconfig(&options).await?,
            (None, None) => Config::infer().await?,
        })
    }
}

/// Which of a cluster's jobs are meant.
#[derive(clap::Args)]
pub struct ScopeArgs {
    /// Look in this namespace [default: that of kubectl's context]
    #[arg(short, long, value_parser = namespace)]
    namespace: Option<String>,
    /// Look in every namespace
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    all_namespaces: bool,
    /// Only the jobs whose resources have these labels, such as team=shop
    #[arg(short = 'l', long)]
    pub selector: Option<String>,
}

impl ScopeArgs {
    /// `None` for all of them.
    pub fn asked_namespace<'a>(&'a self, client: &'a kube::Client) -> Option<&'a str> {
        (!self.all_namespaces).then(|| self.namespace.as_deref().unwrap_or(client.default_namespace()))
    }

    /// Tells the user if only one namespace could be looked in, though all were asked for.
    pub fn note_narrowing(&self, namespace: Option<&str>) {
        if let Some(own) = namespace.filter(|_| self.all_namespaces) {
            eprintln!(
                "You may not list jobs in all namespaces, so these are those of {own}. Name another with --namespace."
            );
        }
    }

    /// With the namespace that was looked in, if it was only one.
    pub async fn survey(&self, client: &kube::Client) -> anyhow::Result<(Survey, Option<String>)> {
        let (own, mut namespace) = (client.default_namespace(), self.asked_namespace(client));
        let look =
            async |namespace| survey(client, namespace, self.selector.as_deref()).await.context("cannot list the jobs");
        let mut found = look(namespace).await?;
        if found.is_blind() && namespace.is_none() {
            namespace = Some(own);
            found = look(namespace).await?;
        }
        Ok((found, namespace.map(str::to_owned)))
    }
}

pub fn place(namespace: Option<&str>) -> String {
    namespace.map_or_else(|| "any namespace".to_owned(), |namespace| format!("namespace {namespace}"))
}

/// Before new ones are printed.
pub fn ensure_autoscalers_are_known(found: &Survey, namespace: Option<&str>) -> anyhow::Result<()> {
    ensure!(
        found.knows_autoscalers(),
        "you may not list FlinkAutoscalers in {}, so applying new ones could replace some that exist; ask for that right",
        place(namespace)
    );
    Ok(())
}

pub fn namespace(text: &str) -> Result<String, &'static str> {
    let is_label = !text.is_empty() && text.bytes().all(|letter| matches!(letter, b'a'..=b'z' | b'0'..=b'9' | b'-'));
    is_label.then(|| text.to_owned()).ok_or("a namespace has only lower-case letters, digits and hyphens")
}

pub fn key(text: &str) -> Result<Key, &'static str> {
    let is_name = |name: &str| name.split('.').all(|part| namespace(part).is_ok());
    let (within, name) = text.split_once('/').filter(|(_, name)| is_name(name)).ok_or("write it as NAMESPACE/NAME")?;
    Ok(Key { namespace: namespace(within)?, name: name.to_owned() })
}
