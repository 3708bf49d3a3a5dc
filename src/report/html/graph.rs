//! The job's graph, with each vertex's figures in the row beside its node. Each row draws its own stretch of the edges,
//! so a row can be as high as its name needs.

use std::collections::HashMap;

use itertools::Itertools;
use maud::{Markup, html};

use super::parts::{length, level, meter};
use crate::engine::{Assessment, LONGEST_NAME, Level, VertexReport, short_name, vertex_label, words};
use crate::report::{lanes, or_dash, sizes};

/// In pixels.
const WIDEST_LANE: usize = 22;
const WIDEST_GUTTER: usize = 220;
const MARGIN: usize = 14;
/// A longer name has to be unfolded.
const LETTERS_SHOWN: usize = 140;
/// Of a wider vertex, the busiest subtasks are drawn.
const MOST_BARS: usize = 64;

pub fn graph(assessment: &Assessment) -> Markup {
    let vertices = &assessment.vertices;
    let names: HashMap<&str, &str> = vertices.iter().map(|vertex| (vertex.id.as_str(), vertex.name.as_str())).collect();
    html! {
        @if !vertices.is_empty() {
            section #graph.graph.scrolls tabindex="0" aria-label="The job's graph" {
                table {
                    thead { tr {
                        td {} th { "Vertex" } th { "Backpressure" } th.number { "Subtasks" } th colspan="2" { "Busy, by subtask" }
                        th { "Buffers in, out" } th.number { "In/s" } th.number { "Out/s" } th.number { "Backlog" } th.number { "Score" }
                    } }
                    tbody {
                        @for (vertex, gutter) in vertices.iter().zip(gutters(assessment)) {
                            tr.culprit[assessment.bottleneck(vertex).is_some()] id={ "v" (vertex.id) } {
                                (gutter) (name(vertex, &names)) (figures(vertex))
                            }
                        }
                    }
                }
            }
            p.legend {
                "Records flow down. ◆ is a bottleneck. Backpressure is how much a vertex waits for the next one, so a "
                "bottleneck's own is OK: a thick edge is HIGH and a dashed one LOW. The higher a score, the more that vertex is "
                "in the job's way."
            }
        }
    }
}

/// For each row, the cell with its node and the edges that cross it.
fn gutters(assessment: &Assessment) -> Vec<Markup> {
    let rows = lanes::lay_out(&assessment.vertices);
    let gaps = lanes::width(&rows) - 1;
    let spread = (gaps * WIDEST_LANE).min(WIDEST_GUTTER);
    let (x, width) = (|lane: usize| MARGIN + lane * spread / gaps.max(1), spread + 2 * MARGIN);
    // The worst level of the edges that run down in each lane.
    let mut open: Vec<Option<Level>> = vec![None; gaps + 1];
    let gutter = |(vertex, row): (&VertexReport, &lanes::Row)| {
        let (own, is_culprit) = (x(row.lane), assessment.bottleneck(vertex).is_some());
        let mut edges = Vec::from_iter(open[row.lane].take().map(|level| (level, format!("M{own} 0V50"))));
        edges.extend(
            open.iter().enumerate().filter_map(|(lane, level)| Some(((*level)?, format!("M{} 0V100", x(lane))))),
        );
        for lane in row.children.iter().map(|&child| rows[child].lane) {
            edges.push((vertex.level, format!("M{own} 50C{own} 85 {0} 65 {0} 100", x(lane))));
            open[lane] = open[lane].max(Some(vertex.level));
        }
        html! {
            td.gutter style={ "width:" (width) "px;min-width:" (width) "px" } {
                svg viewBox={ "0 0 " (width) " 100" } preserveAspectRatio="none" aria-hidden="true" {
                    @for (level, path) in edges { path class=(level.to_string()) d=(path) {} }
                }
                span class={ "node " (vertex.level.to_string()) } style={ "left:" (own) "px" }
                    role=[is_culprit.then_some("img")] aria-label=[is_culprit.then_some("Bottleneck")] {}
            }
        }
    };
    assessment.vertices.iter().zip(&rows).map(gutter).collect()
}

fn name(vertex: &VertexReport, names: &HashMap<&str, &str>) -> Markup {
    let (shown, whole) =
        (words::printable(&short_name(&vertex.name), LETTERS_SHOWN), words::printable(&vertex.name, LONGEST_NAME));
    let inputs = vertex.inputs.iter().unique().filter_map(|id| Some((id, names.get(id.as_str())?)));
    html! {
        th.name scope="row" {
            details { summary { (shown) } p { (whole) } p { "Id " code { (vertex.id) } } }
            @if !vertex.inputs.is_empty() {
                div.inputs {
                    "reads "
                    @for (at, (id, name)) in inputs.enumerate() {
                        @if at > 0 { ", " }
                        a href={ "#v" (id) } { (vertex_label(name)) }
                    }
                }
            }
        }
    }
}

fn figures(vertex: &VertexReport) -> Markup {
    let buffer = |usage: Option<f64>| usage.map_or_else(|| html! { div { "-" } }, meter);
    html! {
        td { (level(&vertex.level.to_string())) }
        td.number { (sizes(vertex)) }
        td { div.bars {
            @for subtask in vertex.subtasks.all().iter().take(MOST_BARS).sorted_by_key(|subtask| subtask.index) {
                div title={ "subtask " (subtask.index) ": " (words::percent(subtask.busy)) }
                    style={ "height:" (length(subtask.busy)) } {}
            }
        } }
        td.number { (or_dash(vertex.busiest, words::percent)) }
        td { div.buffers { (buffer(vertex.input_buffer_usage)) (buffer(vertex.output_buffer_usage)) } }
        @for number in [vertex.records_in_per_second, vertex.records_leaving(), vertex.backlog] {
            td.number { (or_dash(number, words::amount)) }
        }
        td.number { (or_dash(vertex.score, |score| format!("{score:.2}"))) }
    }
}
