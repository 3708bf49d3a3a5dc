//! `weir validate`: checks manifests, with no cluster.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use jiff::Timestamp;

use crate::api::manifest::{self, Entry, ManifestError};
use crate::engine::{never_applies, opens_in_a_freeze, words};

const AFTER_HELP: &str = "\
Documents of other kinds are passed over. Whether a rule's name matches a vertex shows only in the resource's status.

Exit status: 0 all are valid, 1 one is not or there is none, 2 usage.

Examples:
  weir validate -f orders.yaml
  weir validate -f deploy/*.yaml
  kustomize build deploy | weir validate -f -";

/// Check FlinkAutoscaler manifests without a cluster, as in CI
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// The files, or - for standard input
    #[arg(short, long, required = true, num_args = 1..)]
    file: Vec<PathBuf>,
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let (mut checked, mut mistakes) = (0, Vec::new());
    for path in &args.file {
        let file = words::printable(&path.to_string_lossy(), 300);
        match entries(path) {
            Err(error) => mistakes.push(format!("{file}: {error}")),
            Ok(entries) => {
                checked += entries.len();
                mistakes.extend(entries.into_iter().flat_map(mistakes_of).map(|one| format!("{file}: {one}")));
            }
        }
    }
    if checked == 0 && mistakes.is_empty() {
        return Err(ManifestError::Absent.into());
    } else if mistakes.is_empty() {
        super::print(&format!("Checked {}, and found no mistake.", words::count(checked, "FlinkAutoscaler")))?;
        return Ok(ExitCode::SUCCESS);
    }
    for mistake in mistakes {
        eprintln!("error: {mistake}");
    }
    Ok(ExitCode::FAILURE)
}

fn entries(path: &Path) -> Result<Vec<Entry>, ManifestError> {
    let text = if path == "-" { manifest::text_of(std::io::stdin()) } else { manifest::text_of(File::open(path)?) };
    manifest::parse_all(&text?)
}

/// Besides what the API server would refuse, what is sure not to work in any job.
fn mistakes_of(entry: Entry) -> Vec<String> {
    let policy = match entry.resource.map(|resource| resource.policy(Timestamp::now())) {
        Ok(Ok(policy)) => policy,
        Ok(Err(error)) => return vec![error.to_string()],
        Err(error) => return vec![error.to_string()],
    };
    let Some(name) = entry.name else { return vec!["a FlinkAutoscaler has no metadata.name".into()] };
    let shadowed = policy.rules.iter().enumerate().filter(|(_, rule)| rule.has_bounds()).filter_map(|(at, rule)| {
        let by = policy.rules[..at].iter().find(|by| by.ends_the_search() && by.selector.covers(&rule.selector))?;
        Some(never_applies(&rule.selector, &by.selector))
    });
    let frozen =
        policy.coming_floors.iter().filter(|floor| floor.is_frozen).map(|floor| opens_in_a_freeze(floor.opens));
    shadowed.chain(frozen).map(|finding| format!("{name}: {}", finding.message)).collect()
}
