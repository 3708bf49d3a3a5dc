//! What is wrong with a job: each problem and bottleneck, with its advice and its evidence.

use maud::{Markup, html};

use super::parts::{length, meter};
use crate::engine::{Assessment, Block, Bottleneck, JobProblem, SubtaskRates, VertexReport, short_name, words};

/// The rest are marked in the graph.
const MOST_BOTTLENECKS: usize = 5;
const MOST_SUBTASKS: usize = 8;
/// In pixels.
const FLAME_ROW: usize = 19;

pub fn findings(problems: &[JobProblem], assessment: &Assessment) -> Markup {
    html! {
        @for found in problems { (problem(found)) }
        @for found in assessment.bottlenecks.iter().take(MOST_BOTTLENECKS) { (bottleneck(found, assessment)) }
    }
}

pub fn advice(advice: &str, evidence: &str) -> Markup {
    html! { dl { dt { "Advice" } dd.advice { (advice) } dt { "Evidence" } dd { (evidence) } } }
}

fn problem(found: &JobProblem) -> Markup {
    html! {
        section.finding id={ "p" (found.subject.problem.to_string()) } {
            h2 { "▲ " (found.subject.vertex) " " span.cause { (found.title()) } }
            @if let Some(cause) = found.symptom_of { p { "It is a symptom of " (cause.to_string()) "." } }
            (advice(&found.advice, &found.evidence))
            @for frame in &found.stack { div.hot { code { (frame) } } }
        }
    }
}

/// One bottleneck: the cause, the advice, its subtasks and its flame graph.
fn bottleneck(found: &Bottleneck, assessment: &Assessment) -> Markup {
    let vertex = assessment.vertices.iter().find(|vertex| vertex.id == found.id);
    html! {
        section.finding id={ "b" (found.id) } {
            h2 {
                a.place href={ "#v" (found.id) } title="Show it in the graph" { "◆ " (words::printable(&short_name(&found.name), 160)) }
                " " span.cause { (found.cause.to_string()) }
            }
            div.columns {
                dl {
                    dt { "Advice" } dd.advice { (found.advice) }
                    dt { "Evidence" } dd { (found.evidence) }
                    @if let Some(doubt) = found.doubt() { dt { "Not certain" } dd { (doubt) } }
                }
                @if let Some(vertex) = vertex.filter(|vertex| !vertex.subtasks.all().is_empty()) { (subtasks(vertex)) }
            }
            @if let Some(profile) = &found.profile {
                h3 { "Where its time goes" }
                @for hot in &profile.hot {
                    div.hot { b { (words::percent(hot.share)) } " " code { (hot.frame) } ", " (hot.activity) }
                }
                (flame(&profile.flame))
            }
        }
    }
}

fn subtasks(vertex: &VertexReport) -> Markup {
    let row = |subtask: &SubtaskRates| {
        html! {
            tr {
                td.number { (subtask.index) }
                td.host { (words::printable(&subtask.task_manager, 40)) }
                td { (meter(subtask.busy)) }
                td.number { (words::percent(subtask.busy)) }
                td.number { (words::amount(subtask.records)) }
            }
        }
    };
    html! {
        table.subtasks {
            @if vertex.subtasks.all().len() > MOST_SUBTASKS { caption { "The busiest " (MOST_SUBTASKS) " of " (vertex.parallelism) } }
            tr { th.number { "Subtask" } th { "TaskManager" } th colspan="2" { "Busy" } th.number { "Records/s" } }
            @for subtask in vertex.subtasks.all().iter().take(MOST_SUBTASKS) { (row(subtask)) }
        }
    }
}

/// Callers are above what they call, and the job's own methods are bold.
fn flame(blocks: &[Block]) -> Markup {
    let rows = blocks.iter().map(|block| block.depth + 1).max().unwrap_or(0);
    html! {
        div.flame tabindex="0" role="group" aria-label="Flame graph" { div.frames style={ "height:" (rows * FLAME_ROW) "px" } {
            @for block in blocks {
                div.own[block.is_users] title={ (block.name) ": " (words::percent(block.share)) }
                    style={ "top:" (block.depth * FLAME_ROW) "px;left:" (length(block.start)) ";width:" (length(block.share)) } {
                    (words::method(&block.name))
                }
            }
        } }
    }
}
