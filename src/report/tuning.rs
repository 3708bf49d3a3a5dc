//! What a search for a better policy has found.

use serde_json::{Value, json};

use super::columns::{columns, time};
use super::comparison::rows;
use crate::analysis::Tuned;
use crate::past::timestamp;
use crate::words;

/// The manifest, under comments that say what it gains.
pub fn manifest(tuned: &Tuned, manifest: &Value) -> anyhow::Result<String> {
    let days = format!("the days that were not searched, from {} to {}", time(tuned.since), time(tuned.until));
    let comments = if tuned.spec.is_some() {
        let table = columns(["", "YOURS", "TUNED"], rows([&tuned.before, &tuned.after]));
        let (gain, searched) = (words::percent(tuned.gain), words::percent(tuned.gain_searched));
        format!(
            "This policy costs {gain} less than yours on {days}.\nOn the others it costs {searched} less. A restart counts as half an hour of the job.\n{table}"
        )
    } else {
        format!("No policy that was found does better than yours on {days}.\nYours is unchanged.")
    };
    let lines = comments.lines().map(|line| format!("# {line}"));
    Ok(lines.chain([serde_saphyr::to_string(manifest)?.trim_end().to_owned()]).collect::<Vec<_>>().join("\n"))
}

pub fn json(job: &str, tuned: &Tuned, manifest: &Value) -> Value {
    json!({
        "job": job,
        "isBetter": tuned.spec.is_some(),
        "gain": tuned.gain,
        "gainOnSearchedDays": tuned.gain_searched,
        "since": timestamp(tuned.since),
        "until": timestamp(tuned.until),
        "before": tuned.before,
        "after": tuned.after,
        "manifest": manifest,
    })
}
