//! Real Prometheus and Alertmanager, and a webhook that keeps what it is sent.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex};

use axum::http::StatusCode;
use serde_json::{Value, json};

use super::{Process, Server, repo, scratch, secs, wait_for};

/// `prometheus`, `promtool` or `alertmanager`. Debian's Alertmanager finds its templates from this folder.
pub fn monitoring_tool(name: &str) -> Command {
    let mut command = Command::new(repo(".tools/monitoring/bin").join(name));
    command.current_dir(repo(".tools/monitoring"));
    command
}

/// The URL of a process that was told to listen on port 0, from the line of its log that has `marker`.
pub fn listening_url(process: &Process, marker: &str) -> String {
    let line = process.wait_for_line(marker, secs(120));
    let port: String = line.rsplit("127.0.0.1:").next().unwrap().chars().take_while(char::is_ascii_digit).collect();
    format!("http://127.0.0.1:{port}")
}

#[track_caller]
fn fetch(url: &str, query: &[(&str, &str)]) -> String {
    super::http().build().unwrap().get(url).query(query).send().unwrap().text().unwrap()
}

/// What a Weir that was given `--listen 127.0.0.1:0` serves to Prometheus.
pub fn metrics(weir: &Process) -> String {
    fetch(&format!("{}/metrics", listening_url(weir, "listening")), &[])
}

fn start(name: &str, dir: &Path, config: &Value, data_flag: &str, flags: &[&str]) -> (Process, String) {
    fs::write(dir.join("config.json"), config.to_string()).unwrap();
    let mut command = monitoring_tool(name);
    command.arg("--config.file").arg(dir.join("config.json")).arg(data_flag).arg(dir.join("data"));
    let process = Process::spawn(command.arg("--web.listen-address=127.0.0.1:0").args(flags), dir);
    let url = listening_url(&process, "Listening on");
    (process, url)
}

pub struct Prometheus {
    pub url: String,
    _process: Process,
}

impl Prometheus {
    pub fn start(config: &Value) -> Self {
        Self::start_in(&scratch("prometheus"), config)
    }

    /// It scrapes nothing, and holds these lines of the `OpenMetrics` format.
    pub fn with_samples(samples: &str) -> Self {
        let dir = scratch("prometheus");
        fs::write(dir.join("samples"), format!("{samples}# EOF\n")).unwrap();
        let mut promtool = monitoring_tool("promtool");
        promtool.args(["tsdb", "create-blocks-from", "openmetrics"]).args([dir.join("samples"), dir.join("data")]);
        super::run(&mut promtool, "").success();
        Self::start_in(&dir, &json!({}))
    }

    fn start_in(dir: &Path, config: &Value) -> Self {
        let (process, url) = start("prometheus", dir, config, "--storage.tsdb.path", &[]);
        process.wait_for_line("ready to receive", secs(120));
        Self { url, _process: process }
    }

    #[track_caller]
    pub fn query(&self, query: &str) -> Vec<Value> {
        let reply = fetch(&format!("{}/api/v1/query", self.url), &[("query", query)]);
        let series = serde_json::from_str::<Value>(&reply).unwrap()["data"]["result"].take();
        serde_json::from_value(series).unwrap_or_else(|_| panic!("{query}: {reply}"))
    }
}

pub struct Alertmanager {
    pub url: String,
    /// Gets each notification, one alert at a time.
    pub inbox: Inbox,
    _process: Process,
}

impl Alertmanager {
    pub fn start() -> Self {
        Self::with_routes(&json!([]), &[])
    }

    /// What none of these routes takes goes to its own inbox.
    pub fn with_routes(routes: &Value, receivers: &[(&str, &Inbox)]) -> Self {
        let inbox = Inbox::start();
        let receiver = |(name, inbox): &(&str, &Inbox)| json!({"name": name, "webhook_configs": [{"url": inbox.url}]});
        let config = json!({
            "route": {"receiver": "inbox", "group_by": ["..."], "group_wait": "0s", "group_interval": "1s", "routes": routes},
            "receivers": receivers.iter().chain([&("inbox", &inbox)]).map(receiver).collect::<Value>(),
        });
        let (process, url) =
            start("alertmanager", &scratch("alertmanager"), &config, "--storage.path", &["--cluster.listen-address="]);
        Self { url, inbox, _process: process }
    }
}

#[derive(Clone, Copy)]
pub enum Mood {
    Accepts,
    Refuses,
    Hangs,
}

struct Mail {
    mood: Mood,
    attempts: usize,
    accepted: Vec<Value>,
}

pub struct Inbox {
    /// Its path is [`Inbox::SECRET`].
    pub url: String,
    mail: Arc<Mutex<Mail>>,
    _server: Server,
}

impl Inbox {
    pub const SECRET: &str = "/hooks/s3cr3t";

    pub fn start() -> Self {
        let mail = Arc::new(Mutex::new(Mail { mood: Mood::Accepts, attempts: 0, accepted: Vec::new() }));
        let shared = Arc::clone(&mail);
        let receive = async move |body: String| {
            {
                let mut mail = shared.lock().unwrap();
                mail.attempts += 1;
                match mail.mood {
                    Mood::Accepts => {
                        mail.accepted.push(serde_json::from_str(&body).unwrap());
                        return StatusCode::OK;
                    }
                    Mood::Refuses => return StatusCode::SERVICE_UNAVAILABLE,
                    Mood::Hangs => {}
                }
            }
            std::future::pending().await
        };
        let server = Server::http(axum::Router::new().route(Self::SECRET, axum::routing::post(receive)));
        Self { url: format!("{}{}", server.url(), Self::SECRET), mail, _server: server }
    }

    pub fn set(&self, mood: Mood) {
        self.mail.lock().unwrap().mood = mood;
    }

    pub fn attempts(&self) -> usize {
        self.mail.lock().unwrap().attempts
    }

    pub fn accepted(&self) -> Vec<Value> {
        self.mail.lock().unwrap().accepted.clone()
    }

    /// The first message whose JSON has all these parts.
    #[track_caller]
    pub fn wait_for(&self, parts: &[&str]) -> Value {
        wait_for(&format!("a message with {parts:?}"), secs(150), || {
            self.accepted().into_iter().find(|message| parts.iter().all(|part| message.to_string().contains(part)))
        })
    }
}
