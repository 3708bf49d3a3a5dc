//! Several simulated jobs on one fixed cluster, each with a loop of its own, and one account of the slots.

use std::cell::Cell;
use std::collections::VecDeque;
use std::rc::Rc;

use super::Sim;
use crate::engine::{Seconds, Sharing};

/// Flink frees a slot once it has been idle for 50 s, which it checks as often.
const IDLE_FOR: Seconds = 75.0;

pub struct Session {
    pub jobs: Vec<Sim>,
    pub time: Seconds,
    /// All but those of the jobs that Weir does not manage.
    slots: u32,
    free: Rc<Cell<u32>>,
    /// The slots that each job has used in each of the last seconds.
    used: Vec<VecDeque<u32>>,
}

fn widest(sizes: &[u32]) -> u32 {
    sizes.iter().copied().max().unwrap()
}

impl Session {
    /// Each job comes with its namespace, and has one slot sharing group.
    pub fn new(slots: u32, unmanaged: u32, crosses_namespaces: bool, jobs: Vec<(&str, Sim)>) -> Self {
        let (account, free) = (Rc::default(), Rc::new(Cell::new(0)));
        let join = |(number, (namespace, mut job)): (usize, (&str, Sim))| {
            let (name, free) = (format!("{namespace}/job-{number}"), Rc::clone(&free));
            (job.flink.name, job.flink.submission.id) = (name.as_str().into(), name.clone());
            job.account = Some(Rc::clone(&account));
            job.weir.environment.sharing =
                Some(Sharing { name, namespace: namespace.into(), crosses_namespaces, ..Sharing::default() });
            job.flink.tamper = Box::new(move |observation| {
                let cluster = &mut observation.facts.cluster;
                (cluster.slots, cluster.free_slots, cluster.is_shared) = (slots, free.get(), true);
                cluster.release.takes = 160.0;
            });
            job
        };
        let jobs: Vec<Sim> = jobs.into_iter().enumerate().map(join).collect();
        let used = jobs.iter().map(|job| [widest(&job.flink.sizes)].into()).collect();
        Self { jobs, time: 0.0, slots: slots - unmanaged, free, used }
    }

    /// A job takes the slots that it asks for at once, and gives back those that it has left idle.
    fn taken(&self, job: usize) -> u32 {
        let asked = self.jobs[job].flink.asked.values().map(|bounds| bounds.upper);
        self.used[job].iter().copied().chain(asked).max().unwrap()
    }

    /// Panics as soon as the jobs hold and ask for more slots than there are.
    pub fn run(&mut self, seconds: Seconds) -> &mut Self {
        let end = self.time + seconds;
        while self.time < end {
            self.time += 1.0;
            for at in 0..self.jobs.len() {
                let taken: u32 = (0..self.jobs.len()).map(|job| self.taken(job)).sum();
                assert!(taken <= self.slots, "a slot is promised twice at {} s: {}", self.time, self.story());
                self.free.set(self.slots - taken);
                let job = &mut self.jobs[at];
                job.run(self.time - job.flink.time);
                self.used[at].push_back(widest(&job.flink.sizes));
                if crate::engine::count(self.used[at].len()) > IDLE_FOR {
                    self.used[at].pop_front();
                }
            }
        }
        self
    }

    pub fn slots_held(&self) -> Vec<u32> {
        self.jobs.iter().map(|job| widest(&job.flink.sizes)).collect()
    }

    pub fn story(&self) -> String {
        let each = self.jobs.iter().flat_map(|job| {
            let line =
                |sent: &super::Sent| format!("\n{} {:.0} s {:.150}", job.flink.name, sent.at, sent.finding.to_string());
            job.sent.iter().map(line).chain([format!("\n{} now {}", job.flink.name, job.report().finding)])
        });
        each.collect()
    }
}
