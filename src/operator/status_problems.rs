//! The job's problems, as its status lists them.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::Deserialize;
use serde::de::IntoDeserializer;

use crate::api::ProblemStatus;
use crate::engine::{JobProblem, ProblemKind, Report};
use crate::past::timestamp;

/// One that can be neither seen nor ruled out just now stands.
pub fn problems(before: &[ProblemStatus], report: &Report) -> Vec<ProblemStatus> {
    let listed = |problem: JobProblem| {
        let kind = problem.subject.problem.to_string();
        let began = Time(timestamp(problem.since.unwrap_or(report.at).0.floor()));
        ProblemStatus {
            since: before.iter().find(|old| old.kind == kind).map_or(began, |old| old.since.clone()),
            kind,
            cause: problem.subject.cause,
            vertex: Some(problem.subject.vertex).filter(|name| !name.is_empty()),
            task_manager: problem.task_manager,
            evidence: problem.evidence,
            advice: problem.advice,
            symptom_of: problem.symptom_of.map(|cause| cause.to_string()),
        }
    };
    let mut all: Vec<ProblemStatus> = report.job_problems().into_iter().map(listed).collect();
    let stands = |old: &&ProblemStatus| {
        let kind: Result<_, serde::de::value::Error> = ProblemKind::deserialize(old.kind.as_str().into_deserializer());
        all.iter().all(|new| new.kind != old.kind) && kind.is_ok_and(|kind| !report.rules_out(kind))
    };
    all.extend(before.iter().filter(stands).cloned().collect::<Vec<_>>());
    all
}

/// What a problem is, without its numbers.
pub fn gist(problem: &ProblemStatus) -> (&str, &str, Option<&str>) {
    (&problem.kind, &problem.cause, problem.symptom_of.as_deref())
}
