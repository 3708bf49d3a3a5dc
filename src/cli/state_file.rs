//! Keeps a job's memory in its state file.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use crate::control::Keeper;
use crate::engine::{Memory, MemoryError};

/// The key tells Weir's file from any other JSON with a `version`, which must not be overwritten.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Contents<T> {
    weir_memory: T,
}

pub struct StateFile {
    /// With the lock that makes this process its only writer. `None` keeps nothing.
    file: Option<(PathBuf, File)>,
}

impl StateFile {
    pub fn open(path: &Path, read_only: bool) -> anyhow::Result<(Self, Memory)> {
        let open = || {
            if read_only {
                return Ok((Self { file: None }, read(path)?.without_rescale()));
            }
            let path = &followed(path)?;
            anyhow::Ok((Self { file: Some((path.clone(), lock(path)?)) }, read(path)?))
        };
        open().with_context(|| format!("cannot use the state file {}", path.display()))
    }

    /// Alerts have a file of their own, so that recording one never touches an intent.
    fn alerts_path(&self) -> Option<PathBuf> {
        self.file.as_ref().map(|(path, _)| path.with_added_extension("alerts"))
    }

    pub fn alerts(&self) -> Option<String> {
        fs::read_to_string(self.alerts_path()?).ok().filter(|alerts| !alerts.is_empty())
    }

    /// A failure only risks that an alert is told again after a restart.
    pub fn keep_alerts(&self, alerts: Option<String>) {
        if let Some(path) = self.alerts_path().filter(|_| alerts != self.alerts())
            && let Err(error) = write(&path, alerts.unwrap_or_default().as_bytes())
        {
            tracing::warn!(%error, "cannot write {}", path.display());
        }
    }
}

/// Every name of one file must lead to one lock, and a write must replace the file and not the link to it.
fn followed(path: &Path) -> io::Result<PathBuf> {
    if !path.is_symlink() {
        return std::path::absolute(path);
    }
    File::options().create(true).append(true).open(path)?;
    path.canonicalize()
}

/// The state file itself is replaced at each write, so the lock is on a file beside it.
fn lock(path: &Path) -> anyhow::Result<File> {
    let file = File::create(path.with_added_extension("lock"))?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => bail!("another weir is using it; stop that one first"),
        other => Ok(other.map(|()| file)?),
    }
}

fn read(path: &Path) -> anyhow::Result<Memory> {
    match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Memory::default()),
        Ok(bytes) if bytes.is_empty() => Ok(Memory::default()),
        other => {
            let Contents { weir_memory } = serde_json::from_slice(&other?).map_err(MemoryError::Foreign)?;
            Ok(Memory::from_json(weir_memory)?)
        }
    }
}

fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    let mut draft = NamedTempFile::new_in(folder)?;
    draft.write_all(bytes)?;
    draft.as_file().sync_all()?;
    draft.persist(path)?;
    File::open(folder)?.sync_all()
}

impl Keeper for StateFile {
    async fn keep(&mut self, memory: &Memory) -> Result<(), String> {
        let Some((path, _)) = &self.file else { return Ok(()) };
        let save = || write(path, &serde_json::to_vec_pretty(&Contents { weir_memory: memory })?);
        save().map_err(|error| format!("{}: {error}", path.display()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_shares_the_lock_of_its_file_and_outlasts_a_write() {
        let folder = tempfile::tempdir().unwrap();
        let [file, link] = ["state.json", "link.json"].map(|name| folder.path().join(name));
        std::os::unix::fs::symlink(&file, &link).unwrap();
        let (mut through_link, memory) = StateFile::open(&link, false).unwrap();
        assert!(format!("{:#}", StateFile::open(&file, false).err().unwrap()).contains("another weir"));
        futures::executor::block_on(through_link.keep(&memory)).unwrap();
        assert!(link.is_symlink() && fs::read_to_string(file).unwrap().contains("weirMemory"));
    }
}
