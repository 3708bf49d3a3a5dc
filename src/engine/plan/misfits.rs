//! Finds the rules and floors that will not do what their owner expects, while there is still time to mend them.

use crate::engine::{Floor, JobGraph, Moment, Policy, Room, Rule, Selector, Unit, per_vertex};

/// None of these holds a rescale.
pub enum Misfit {
    /// An earlier rule takes every vertex that this one matches.
    Shadowed {
        rule: Selector,
        by: Selector,
    },
    NoVertex {
        floor: Selector,
    },
    /// No vertex that it matches may have more than `most`.
    AboveCap {
        floor: Floor,
        most: u32,
    },
    LacksSlots {
        opens: Moment,
        wanted: u32,
        most: u32,
    },
    Frozen {
        opens: Moment,
    },
}

pub fn misfits(graph: &JobGraph, units: &[Unit], room: &Room, policy: &Policy) -> Vec<Misfit> {
    let mut found: Vec<Misfit> = policy.rules.iter().filter_map(|rule| shadowed(rule, graph, policy)).collect();
    let matches =
        |floor: &Floor, unit: &Unit| unit.members.iter().any(|&at| floor.selector.matches(graph.vertex(at), graph));
    let most = |unit: &Unit| {
        let each = unit.members.iter().map(|&at| graph.vertex(at)).map(|vertex| {
            let rule = policy.rule_for(vertex, graph).and_then(|rule| rule.max);
            rule.unwrap_or(u32::MAX).min(vertex.max_parallelism)
        });
        if unit.is_held { unit.size } else { each.min().unwrap_or(unit.size) }
    };
    for floor in policy.floors.iter().chain(policy.coming_floors.iter().flat_map(|coming| &coming.vertices)) {
        match units.iter().filter(|unit| matches(floor, unit)).map(most).max() {
            None => found.push(Misfit::NoVertex { floor: floor.selector.clone() }),
            Some(most) if most < floor.min => found.push(Misfit::AboveCap { floor: floor.clone(), most }),
            Some(_) => {}
        }
    }
    for coming in &policy.coming_floors {
        let least = |unit: &Unit| {
            let floors = coming.vertices.iter().filter(|floor| matches(floor, unit));
            floors.map(|floor| floor.min.min(most(unit))).fold(unit.min, u32::max)
        };
        let (opens, wanted) = (coming.opens, room.groups.slots(&per_vertex(units, least)));
        if wanted > room.most_ever {
            found.push(Misfit::LacksSlots { opens, wanted, most: room.most_ever });
        }
        found.extend(coming.is_frozen.then_some(Misfit::Frozen { opens }));
    }
    found
}

fn shadowed(rule: &Rule, graph: &JobGraph, policy: &Policy) -> Option<Misfit> {
    let matched = graph.vertices().filter(|vertex| rule.has_bounds() && rule.selector.matches(vertex, graph));
    let applied: Vec<&Rule> = matched.filter_map(|vertex| policy.rule_for(vertex, graph)).collect();
    let by = applied.first().filter(|_| !applied.contains(&rule))?;
    Some(Misfit::Shadowed { rule: rule.selector.clone(), by: by.selector.clone() })
}
