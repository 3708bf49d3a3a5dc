//! The flags and variables that say where alerts go. A receiver's URL is a secret, so it is never a flag's value.

use std::sync::Arc;

use anyhow::anyhow;

use super::history_args::duration;
use crate::alert::{Kind, Receivers, Settings};
use crate::engine::Seconds;

#[derive(clap::Args)]
#[command(next_help_heading = "Alerts (pushed to WEIR_ALERTMANAGER_URL, WEIR_SLACK_URL and WEIR_WEBHOOK_URL, if set)")]
pub struct AlertArgs {
    /// How long a problem lasts before it is pushed
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = duration)]
    alert_after: Seconds,
    /// A label for every alert, such as cluster=eu-1; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = label)]
    alert_label: Vec<(String, String)>,
    /// Also put what a job's exceptions say, which can quote its records, into alerts, the history, the pages and the log
    #[arg(long)]
    share_exception_messages: bool,
}

impl AlertArgs {
    pub fn settings(&self) -> anyhow::Result<Arc<Settings>> {
        let mut receivers = Receivers::default();
        for kind in Kind::ALL {
            crate::telemetry::begin_deliveries(kind.name());
            let variable = format!("WEIR_{}_URL", kind.name().to_uppercase());
            if let Some(url) = std::env::var_os(&variable).filter(|url| !url.is_empty()) {
                receivers.add(kind, &url.to_string_lossy()).map_err(|problem| anyhow!("{variable} {problem}"))?;
                tracing::info!(receiver = kind.name(), "pushing alerts");
            }
        }
        let (labels, shares_exceptions) = (self.alert_label.clone(), self.share_exception_messages);
        Ok(Arc::new(Settings { after: self.alert_after, labels, receivers, shares_exceptions }))
    }
}

/// Alertmanager refuses any other name.
pub fn label(text: &str) -> Result<(String, String), &'static str> {
    let is_name = |name: &str| {
        name.starts_with(|first: char| !first.is_ascii_digit())
            && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
    };
    let (name, value) = (text.split_once('=').filter(|(name, _)| is_name(name)))
        .ok_or("write it as NAME=VALUE, with only letters, digits and _ in the name")?;
    Ok((name.to_owned(), value.to_owned()))
}
