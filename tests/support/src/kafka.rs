//! A real Kafka broker. The test job creates its topics and fills them.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use super::{Authority, Process, run, scratch};

pub struct Kafka {
    /// `HOST:PORT`.
    pub address: String,
    dir: PathBuf,
    launcher: Process,
}

impl Kafka {
    /// That of the user `weir`, by every mechanism.
    pub const PASSWORD: &str = "s3cr3t-of-kafka";

    pub fn start() -> Self {
        Self::with(&[])
    }

    /// With further listeners, for TLS and SASL.
    pub fn secured_by(authority: &Authority) -> Self {
        Self::with(&["--certificates".into(), authority.path(""), "--password".into(), Self::PASSWORD.into()])
    }

    fn with(options: &[String]) -> Self {
        let dir = scratch("kafka");
        let (launcher, address) = Process::launch("kafka", &dir, options);
        Self { address, dir, launcher }
    }

    /// The `HOST:PORT` for `SSL`, `SASL_PLAINTEXT` or `SASL_SSL`.
    pub fn listener(&self, protocol: &str) -> String {
        fs::read_to_string(self.dir.join(protocol)).unwrap().trim().to_owned()
    }

    /// The broker's process is stopped meanwhile, so it accepts connections and answers nothing.
    pub fn while_it_hangs(&self, meanwhile: impl FnOnce()) {
        let children = fs::read_to_string(format!("/proc/{0}/task/{0}/children", self.launcher.id())).unwrap();
        let signal =
            |name: &str| run(Command::new("bash").args(["-c", &format!("kill -{name} {children}")]), "").success();
        signal("STOP");
        meanwhile();
        signal("CONT");
    }

    /// Kafka creates the topic of the groups' offsets when a client first looks for a group.
    pub fn has_seen_a_group(&self) -> bool {
        assert!(self.dir.join("data/meta.properties").exists());
        self.dir.join("data/__consumer_offsets-0").exists()
    }
}
