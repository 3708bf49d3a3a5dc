//! The program that is being measured.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;
use test_support::{Job, Weir};
use url::Url;

use crate::scenario::Scenario;

#[derive(Clone)]
pub struct Controller {
    pub name: String,
    program: Program,
}

#[derive(Clone)]
enum Program {
    Weir { strategy: &'static str },
    Shell(String),
}

impl FromStr for Controller {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, program) = match (text, text.split_once('=')) {
            ("look-ahead", _) => (text, Program::Weir { strategy: "LookAhead" }),
            ("bottleneck", _) => (text, Program::Weir { strategy: "Bottleneck" }),
            (_, Some((name, command))) => (name, Program::Shell(command.to_owned())),
            (_, None) => bail!("expected look-ahead, bottleneck or NAME=COMMAND"),
        };
        ensure!(
            !name.is_empty() && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '-'),
            "NAME becomes a folder, so it takes only letters, digits and hyphens"
        );
        Ok(Self { name: name.to_owned(), program })
    }
}

/// What a controller is given besides the job.
pub struct Setting<'a> {
    pub scenario: &'a Scenario,
    pub broker: &'a str,
    /// It may keep files here.
    pub dir: &'a Path,
    pub history: &'a Path,
}

impl Controller {
    /// The command that controls `job`.
    pub fn command(&self, job: &Job, setting: &Setting) -> Result<Command> {
        let url = &job.flink.url;
        match &self.program {
            Program::Weir { strategy } => {
                let mut command = Weir::command(&["autoscale", "--url", url, "-f"]);
                command.arg(setting.manifest(url, strategy)?).arg("--history").arg(setting.history);
                Ok(command)
            }
            Program::Shell(template) => {
                let address = Url::parse(url)?;
                let line = template
                    .replace("{url}", url)
                    .replace("{host}", address.host_str().context("Flink's URL has no host")?)
                    .replace("{port}", &address.port().context("Flink's URL has no port")?.to_string())
                    .replace("{job}", &job.id)
                    .replace("{utilization}", &(f64::from(setting.target_percent()) / 100.0).to_string())
                    .replace("{broker}", setting.broker)
                    .replace("{manifest}", &quoted(&setting.manifest(url, "LookAhead")?))
                    .replace("{history}", &quoted(setting.history));
                let mut command = Command::new("bash");
                command.args(["-c", &format!("exec {line}")]).env("XDG_STATE_HOME", setting.dir);
                Ok(command)
            }
        }
    }
}

impl Setting<'_> {
    fn target_percent(&self) -> u32 {
        self.scenario.benchmark.target_utilization_percent.unwrap_or(70)
    }

    /// Writes Weir's resource, and returns its path.
    fn manifest(&self, url: &str, strategy: &str) -> Result<PathBuf> {
        let mut manifest = json!({
            "apiVersion": "weir.dev/v1alpha1",
            "kind": "FlinkAutoscaler",
            "metadata": {"name": self.scenario.name},
            "spec": {
                "target": {"url": url},
                "mode": "Auto",
                "strategy": strategy,
                "targetUtilizationPercent": self.target_percent(),
                "catchUpWithin": "60s",
                "scaleDown": {"after": "60s"},
            },
        });
        if let Some(seconds) = self.scenario.benchmark.max_lag_seconds {
            manifest["spec"] =
                json!({"target": {"url": url}, "mode": "Auto", "strategy": strategy, "maxLag": format!("{seconds}s")});
        }
        let path = self.dir.join("manifest.json");
        fs::write(&path, manifest.to_string())?;
        Ok(path)
    }
}

/// As one word of a shell's command line.
fn quoted(path: &Path) -> String {
    format!("'{}'", path.display().to_string().replace('\'', r"'\''"))
}
