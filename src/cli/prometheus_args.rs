//! The flags that name a Prometheus, which holds what Flink's reporter has written.

use std::path::PathBuf;

use anyhow::ensure;

use super::access_args::{file, variable};
use super::alert_args::label;
use super::flink_args::{Address, Discreet, address};
use crate::credential;
use crate::prometheus::Prometheus;

const ADDRESS: Discreet<Address> = Discreet(|text, _| {
    address(text).map_err(|problem| format!("--prometheus {problem}; write it as http://HOST:PORT"))
});

#[derive(clap::Args)]
#[command(next_help_heading = "Prometheus")]
pub struct PrometheusArgs {
    /// A Prometheus that scrapes Flink's own reporter
    #[arg(long, value_name = "URL", value_parser = ADDRESS)]
    prometheus: Option<Address>,
    /// A label that the job's series have, such as namespace=shop, where its name is not enough; may be repeated
    #[arg(long = "prometheus-label", value_name = "NAME=VALUE", value_parser = label, requires = "prometheus")]
    pub labels: Vec<(String, String)>,
    #[arg(long, value_name = "FILE", requires = "prometheus", help = "A bearer token; or set WEIR_PROMETHEUS_TOKEN")]
    prometheus_token_file: Option<PathBuf>,
}

impl PrometheusArgs {
    pub fn client(&self) -> anyhow::Result<Option<Prometheus>> {
        let Some(address) = &self.prometheus else { return Ok(None) };
        let token = file(self.prometheus_token_file.as_deref())?.or_else(|| variable("WEIR_PROMETHEUS_TOKEN"));
        ensure!(
            token.is_none() || !address.exposes_secrets(),
            "--prometheus has no scheme, so the token would cross the network unencrypted, and nothing was sent; write \
             https://, or http:// to send it unencrypted"
        );
        let token = token.map(|token| credential::line("token", &token)).transpose().map_err(anyhow::Error::msg)?;
        Prometheus::new(address.url.clone(), token).map(Some)
    }
}
