//! Works out a job's edges from its counts: a vertex reads what one or two others write.

use std::collections::HashMap;

use itertools::Itertools;

use crate::engine::{MOST_SUBTASKS, Seconds, Ship};
use crate::past::{Layout, Outline, Snapshot};

const RESTART_TAKES: Seconds = 10.0;
/// Pairs of parents are tried only among so many vertices.
const MOST_FOR_PAIRS: usize = 40;

/// A vertex's records over the whole period.
#[derive(Clone, Copy, Default)]
struct Totals {
    read: f64,
    written: f64,
}

/// For the vertices of the last snapshot.
pub fn layout(snapshots: &[Snapshot]) -> Option<Layout> {
    let mut totals: HashMap<&str, Totals> = HashMap::new();
    for (vertex, measure) in snapshots.iter().flat_map(|snapshot| &snapshot.vertices) {
        let Totals { read, written } = totals.entry(&vertex.id).or_default();
        *read += measure.records_in_per_second.unwrap_or(0.0) * measure.span_seconds;
        *written += measure.records_out_per_second.unwrap_or(0.0) * measure.span_seconds;
    }
    let (sources, mut others): (Vec<_>, Vec<_>) =
        snapshots.last()?.vertices.iter().partition(|(_, measure)| measure.arrivals_per_second.is_some());
    let outline = |vertex: &crate::past::Named, parents: Vec<String>| Outline {
        id: vertex.id.clone(),
        name: vertex.name.clone(),
        max_parallelism: MOST_SUBTASKS,
        inputs: parents.into_iter().map(|parent| (parent, Ship::Even)).collect(),
        ..Outline::default()
    };
    let mut placed: Vec<Outline> = sources.iter().map(|(vertex, _)| outline(vertex, Vec::new())).collect();
    while !others.is_empty() {
        let ids = || placed.iter().map(|vertex| vertex.id.clone());
        let pairs = ids().take(MOST_FOR_PAIRS).combinations(2);
        let choices = ids().map(|id| vec![id]).chain(pairs).cartesian_product(0..others.len());
        // Of equal fits, the vertex that passes on the most comes first, and behind the latest: that makes a chain.
        let misfit = |(parents, child): &(Vec<String>, usize)| {
            let (offered, own): (f64, _) =
                (parents.iter().map(|id| totals[id.as_str()].written).sum(), totals[others[*child].0.id.as_str()]);
            (((offered + 1.0) / (own.read + 1.0)).ln().abs() * 20.0).floor()
                - own.written / (own.written + own.read + 1.0)
        };
        let (parents, child) = choices.max_by(|left, right| misfit(right).total_cmp(&misfit(left)))?;
        placed.push(outline(&others.remove(child).0, parents));
    }
    let defaults = Layout { slots_per_task_manager: 1, cooldown: 30.0, state_on_heap: true, ..Layout::default() };
    Some(Layout {
        vertices: placed,
        slots: MOST_SUBTASKS,
        checkpoint_interval: Some(60.0),
        downtime: RESTART_TAKES,
        ..defaults
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::past::{Measure, Named};

    #[test]
    fn a_join_a_filter_and_a_sink_are_put_in_their_order() {
        let vertex = |(id, read, written, is_source): (&str, f64, f64, bool)| {
            let (records_in_per_second, records_out_per_second) = (Some(read), Some(written));
            let arrivals_per_second = is_source.then_some(read);
            let measure = Measure {
                span_seconds: 10.0,
                records_in_per_second,
                records_out_per_second,
                arrivals_per_second,
                ..Measure::default()
            };
            (Named { name: id.into(), id: id.into() }.into(), measure)
        };
        let vertices = [
            ("sink", 50.0, 0.0, false),
            ("filter", 700.0, 50.0, false),
            ("join", 1301.0, 700.0, false),
            ("orders", 1000.0, 1000.0, true),
            ("prices", 300.0, 300.0, true),
        ];
        let layout = layout(&[Snapshot { at: 10.0, vertices: vertices.map(vertex).into() }]).unwrap();
        let edges = layout
            .vertices
            .iter()
            .map(|one| format!("{}<{}", one.id, one.inputs.iter().map(|input| &input.0).join("+")));
        assert_eq!(edges.collect_vec(), ["orders<", "prices<", "join<orders+prices", "filter<join", "sink<filter"]);
    }
}
