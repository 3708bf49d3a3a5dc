//! What `weir diagnose -o json` prints. The field names are public, so they stand here and not in the engine.

use serde::Serialize;

use crate::analysis::{Glimpse, Health};
use crate::engine::{
    Assessment, Bottleneck, Cause, Finding, HotFrame, JobName, JobProblem, Level, ProblemKind, Skew, Straggler,
    VertexReport, Witness, words,
};

/// Declares a struct that borrows these fields of an engine's type, and shows no others.
macro_rules! fields {
    ($name:ident of $source:ty { $($field:ident: $kind:ty),* $(,)? }) => {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct $name<'a> { $($field: &'a $kind),* }

        impl<'a> From<&'a $source> for $name<'a> {
            fn from(source: &'a $source) -> Self {
                Self { $($field: &source.$field),* }
            }
        }
    };
}

fields!(VertexJson of VertexReport {
    name: str, id: str, level: Level, parallelism: u32, recommended_parallelism: u32, inputs: [String],
    records_in_per_second: Option<f64>, records_out_per_second: Option<f64>,
    records_written_per_second: Option<f64>,
    bytes_in_per_second: Option<f64>, bytes_out_per_second: Option<f64>,
    busy: Option<f64>, idle: Option<f64>, backpressured: Option<f64>, busiest: Option<f64>,
    input_buffer_usage: Option<f64>, output_buffer_usage: Option<f64>, backlog: Option<f64>,
    lag_seconds: Option<f64>, lag_source: Option<Witness>,
    straggler_ratio: Option<f64>, score: Option<f64>, saturates_at_input_per_second: Option<f64>,
});

fields!(BottleneckJson of Bottleneck {
    name: str, id: str, cause: Cause, could_also_be: Option<Cause>, skew: Option<Skew>, straggler: Option<Straggler>,
    task_manager: Option<String>, evidence: str, advice: str, path: [String], hot_frames: [HotFrame],
    operator: Option<String>,
});

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ProblemJson<'a> {
    kind: ProblemKind,
    cause: &'a str,
    vertex: Option<&'a str>,
    vertex_id: Option<&'a str>,
    subtask: Option<usize>,
    task_manager: Option<&'a str>,
    since: Option<String>,
    evidence: &'a str,
    advice: &'a str,
    stack: &'a [String],
    symptom_of: Option<ProblemKind>,
}

impl<'a> From<&'a JobProblem> for ProblemJson<'a> {
    fn from(problem @ JobProblem { subject, evidence, advice, stack, .. }: &'a JobProblem) -> Self {
        let [vertex, vertex_id] =
            [&subject.vertex, &subject.vertex_id].map(|text| Some(text.as_str()).filter(|text| !text.is_empty()));
        Self {
            kind: subject.problem,
            cause: &subject.cause,
            vertex,
            vertex_id,
            subtask: problem.subtask,
            task_manager: problem.task_manager.as_deref(),
            since: problem.since.map(|since| words::moment(since.0)),
            evidence,
            advice,
            stack,
            symptom_of: problem.symptom_of,
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Json<'a> {
    job: Option<&'a JobName>,
    verdict: Health,
    problems: Vec<ProblemJson<'a>>,
    bottlenecks: Vec<BottleneckJson<'a>>,
    vertices: Vec<VertexJson<'a>>,
    input_per_second: Option<f64>,
    lag_seconds: Option<f64>,
    backlog: Option<f64>,
    lag_source: Option<Witness>,
    notes: &'a [Finding],
}

pub fn diagnosis_json(look: &Glimpse) -> impl Serialize {
    let Glimpse { assessment: of, notes, problems, report, .. } = look;
    let (bottlenecks, vertices) =
        (of.bottlenecks.iter().map(Into::into).collect(), of.vertices.iter().map(Into::into).collect());
    let &Assessment { input_per_second, lag_seconds, lag_source, .. } = of;
    Json {
        job: report.job.as_ref(),
        verdict: look.health(),
        problems: problems.iter().map(Into::into).collect(),
        bottlenecks,
        vertices,
        input_per_second,
        lag_seconds,
        backlog: of.backlog(),
        lag_source,
        notes,
    }
}
