//! Which vertices may be rescaled, and whether the job may be restarted at all, by the [table](table::TABLE).

#[cfg(test)]
mod page;
mod row;
mod signs;
mod table;

use std::collections::HashMap;

pub use row::Row;
use row::{AppliesTo, Input, Replay, Size, State};
use table::{ITERATION_HEAD, ITERATION_TAIL, TABLE};

use crate::engine::{Facts, JobGraph, Memory, Policy, Sample, Ship, Vertex, VertexMemory};

/// Why a vertex stays at its size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pinned {
    Row(&'static Row),
    /// Its owner has set `scalable: false`.
    Owner,
}

/// Why a restart would lose records, or read them twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    Row(&'static Row),
    /// The checkpoint holds nothing of the source's vertex.
    NoState,
    /// What the checkpoint holds of its vertex is unknown, or may all be a chained operator's.
    StateInDoubt,
    /// The first checkpoint will tell.
    NotKnownYet,
}

#[derive(Clone, Debug)]
pub struct Safety {
    /// Each vertex is in exactly one.
    pub groups: Vec<Group>,
    /// The first source that a restart would harm.
    pub loss: Option<(usize, Loss)>,
}

/// Vertices that must have one parallelism.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group {
    pub members: Vec<usize>,
    /// The members whose load says what size the group needs. A committer only follows.
    pub sized: Vec<usize>,
    /// The vertex that keeps it at its size, and why. A group that is held has one member, so that vertices of unequal
    /// sizes are not evened out; the vertex that holds it may be another, which that member is tied to.
    pub hold: Option<(usize, Pinned)>,
}

impl Safety {
    /// The owner's word on a vertex overrules the table.
    pub fn of(sample: &Sample, facts: &Facts, policy: &Policy, memory: &Memory) -> Self {
        let graph = &sample.graph;
        let submitted: Vec<u32> = (graph.vertices().zip(sample.sizes()))
            .map(|(vertex, size)| memory.vertices.get(&vertex.id).map_or(size, VertexMemory::owners_size))
            .collect();
        let (funnels, bugs) = (signs::funnels(graph, &submitted), signs::bugs(graph, facts));
        let (mut holds, mut losses) = (Vec::with_capacity(graph.len()), Vec::new());
        for index in 0..graph.len() {
            let source = if graph.is_source(index) { signs::source_row(sample, index) } else { None };
            let operators = signs::operator_rows(graph, index);
            let stays = |row: &&Row| match row.size {
                Size::Stays => true,
                Size::StaysIfSubmittedSingle => submitted[index] == 1,
                Size::Scales | Size::ScalesWithItsPartitioner | Size::Follows => false,
            };
            let head = operators.first().filter(|(position, _)| *position == 0).map(|&(_, row)| row);
            let rows = (source.iter().map(|&(row, _)| row))
                .chain(operators.iter().map(|&(_, row)| row))
                .chain(input_rows(graph, index, head, funnels[index]))
                .chain(bugs[index]);
            holds.push(match policy.is_scalable(graph.vertex(index), graph) {
                Some(true) => None,
                Some(false) => Some(Pinned::Owner),
                None => rows.into_iter().find(stays).or(head.filter(|row| row.size == Size::Follows)).map(Pinned::Row),
            });

            if let Some((row, replay)) = source.filter(|_| !sample.vertices[index].finished) {
                losses.extend(loss(facts, graph.vertex(index), row, replay, &operators).map(|loss| (index, loss)));
            }
        }
        let loss = losses.into_iter().min_by_key(|&(_, loss)| loss == Loss::NotKnownYet);
        Self { groups: groups(sample, &holds), loss }
    }

    /// The vertex that keeps this one at its size, and why.
    pub fn hold_on(&self, vertex: usize) -> Option<(usize, Pinned)> {
        self.groups.iter().find(|group| group.members == [vertex])?.hold
    }
}

/// `holds` has one for each vertex.
fn groups(sample: &Sample, holds: &[Option<Pinned>]) -> Vec<Group> {
    let follows = |index: usize| matches!(holds[index], Some(Pinned::Row(row)) if row.size == Size::Follows);
    let mut groups = Vec::new();
    for members in sample.graph.groups(ties(sample, holds, follows)) {
        let has_leader = !members.iter().copied().all(follows);
        let sized: Vec<usize> = members.iter().copied().filter(|&index| !(has_leader && follows(index))).collect();
        let own_hold = |index: usize| Some((index, holds[index]?));
        let Some(first_hold) = sized.iter().copied().find_map(own_hold) else {
            groups.push(Group { members, sized, hold: None });
            continue;
        };
        groups.extend(members.into_iter().map(|index| {
            let hold = own_hold(index).filter(|_| !follows(index)).or(Some(first_hold));
            Group { members: vec![index], sized: Vec::from_iter(sized.contains(&index).then_some(index)), hold }
        }));
    }
    groups
}

/// A FORWARD edge with unequal ends reorders records and starves subtasks, unless all senders feed one receiver.
/// The head and the tail of an iteration hand records over by subtask, with no edge between them.
fn ties(sample: &Sample, holds: &[Option<Pinned>], follows: impl Fn(usize) -> bool) -> Vec<(usize, usize)> {
    let graph = &sample.graph;
    let stays_single = |index: usize| {
        let is_held = holds[index].is_some() && !follows(index);
        sample.vertices[index].parallelism == 1 && (is_held || graph.vertex(index).max_parallelism == 1)
    };
    let mut ties = Vec::new();
    for receiver in (0..graph.len()).filter(|&index| !stays_single(index)) {
        let senders = graph.inputs(receiver).filter(|&(_, ship)| ship == Ship::Forward);
        ties.extend(senders.map(|(sender, _)| (sender, receiver)));
    }
    let loops = |end: &'static str| {
        (0..graph.len()).filter_map(move |index| Some((graph.vertex(index).first_operator().strip_prefix(end)?, index)))
    };
    let heads: HashMap<&str, usize> = loops(ITERATION_HEAD).collect();
    ties.extend(loops(ITERATION_TAIL).filter_map(|(number, tail)| Some((*heads.get(number)?, tail))));
    ties
}

/// `head` is the row of the vertex's first operator, which is the one that reads the edges.
fn input_rows(graph: &JobGraph, at: usize, head: Option<&Row>, is_funnel: bool) -> impl Iterator<Item = &'static Row> {
    let has_own_partitioner = head.is_some_and(|row| row.size == Size::ScalesWithItsPartitioner);
    TABLE.iter().filter(move |row| match row.applies_to {
        AppliesTo::Input(Input::Partitioner | Input::OnlyBroadcast) if has_own_partitioner => false,
        AppliesTo::Input(input) => signs::has_input(graph, at, input, is_funnel),
        _ => false,
    })
}

fn loss(facts: &Facts, source: &Vertex, row: &'static Row, replay: Replay, chained: &[(usize, &Row)]) -> Option<Loss> {
    let checkpoints = facts.checkpoints.as_ref();
    let keeps_state = checkpoints.and_then(|all| all.keeps_state.get(&source.id).copied());
    let has_stateful_neighbour =
        chained.iter().any(|(_, row)| matches!(row.applies_to, AppliesTo::Operator(_, State::Kept)));
    match (replay, keeps_state) {
        (Replay::Never, _) => Some(Loss::Row(row)),
        (Replay::WithState | Replay::WithSplits, Some(false)) => Some(Loss::NoState),
        (Replay::WithState, Some(true)) if has_stateful_neighbour => Some(Loss::StateInDoubt),
        (Replay::WithState, None) if checkpoints.is_none_or(|all| all.latest.is_none()) => Some(Loss::NotKnownYet),
        (Replay::WithState, None) => Some(Loss::StateInDoubt),
        (Replay::Safe | Replay::WithState | Replay::WithSplits, _) => None,
    }
}
