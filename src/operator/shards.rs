//! Replicas share the jobs. Each holds a Lease, and a job belongs to the live replica that hashes highest with it.
//!
//! No two clocks are compared: a Lease is dead once this replica has not seen it change for a while.

use std::collections::HashMap;
use std::hash::Hasher;
use std::ops::Range;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use kube::ResourceExt;
use kube::api::{Api, DeleteParams, ListParams, Patch, Preconditions};
use serde_json::json;
use siphasher::sip::SipHasher13;
use tokio::sync::watch;
use tokio::time::Instant;

use super::cluster::{ApiError, Key, as_weir, call};

pub const NOT_OWNER: &str = "this replica cannot be sure that the job is its own";

const GROUP_LABEL: &str = "weir.dev/replica-of";
const RENEWAL: Duration = Duration::from_secs(3);
/// How long a replica may act on one reading of the Leases. A newcomer waits this long, so that whoever had its jobs
/// has either seen it or stopped.
const STANDING: Duration = Duration::from_secs(10);
/// Longer than the standing, so that a replica has stopped before the others count it out.
const EXPIRY: Duration = Duration::from_secs(15);

/// What one replica knows of its peers.
#[derive(Clone, Debug, Default)]
pub struct Share {
    me: String,
    peers: Vec<String>,
    /// When this replica may act. A lone one, which holds no Lease, always may.
    standing: Option<Range<Instant>>,
}

impl Share {
    pub fn includes(&self, key: &Key) -> bool {
        let mine = weight(&self.me, key);
        self.peers.iter().all(|peer| weight(peer, key) < mine)
    }

    pub fn may_act_on(&self, key: &Key) -> bool {
        self.may_act_at(key, Instant::now())
    }

    fn may_act_at(&self, key: &Key, now: Instant) -> bool {
        self.includes(key) && self.standing.as_ref().is_none_or(|standing| standing.contains(&now))
    }
}

/// It must never change: during an upgrade, replicas of two versions share the jobs.
fn weight<'a>(replica: &'a str, key: &Key) -> (u64, &'a str) {
    let mut hasher = SipHasher13::new();
    hasher.write(format!("{replica}/{key}").as_bytes());
    (hasher.finish(), replica)
}

/// The moments of one renewal.
#[derive(Clone, Copy)]
struct Round {
    began: Instant,
    /// When this replica's own Lease had been written.
    announced: Instant,
    /// When all Leases had been read.
    listed: Instant,
}

/// What a replica makes of the Leases that it reads.
struct Roster {
    me: String,
    /// Each peer's Lease: its version, and when that was first seen.
    seen: HashMap<String, (String, Instant)>,
    share: watch::Sender<Share>,
}

impl Roster {
    fn new(me: String, now: Instant) -> Self {
        let share = watch::Sender::new(Share { me: me.clone(), peers: Vec::new(), standing: Some(now..now) });
        Self { me, seen: HashMap::new(), share }
    }

    fn unbroken_standing(&self, now: Instant) -> Option<Range<Instant>> {
        self.share.borrow().standing.clone().filter(|standing| now < standing.end)
    }

    /// Takes in each Lease's name and version, and returns those that have not changed for too long.
    fn overdue(&mut self, leases: impl Iterator<Item = (String, String)>, round: Round) -> Vec<(String, String)> {
        if self.unbroken_standing(round.listed).is_none() {
            // The peers may have been as cut off as this replica was.
            self.seen.clear();
        }
        let dated = |(name, version): (String, String)| {
            let since =
                self.seen.get(&name).filter(|(last, _)| *last == version).map_or(round.listed, |&(_, since)| since);
            (name, (version, since))
        };
        self.seen = leases.filter(|(name, _)| *name != self.me).map(dated).collect();
        let overdue =
            self.seen.iter().filter(|(_, (_, since))| round.began.saturating_duration_since(*since) >= EXPIRY);
        overdue.map(|(name, (version, _))| (name.clone(), version.clone())).collect()
    }

    fn settle(&mut self, Round { began, announced, listed }: Round) {
        let mut peers: Vec<_> = self.seen.keys().cloned().collect();
        peers.sort();
        let from = self.unbroken_standing(listed).map_or(announced + STANDING, |standing| standing.start);
        let standing = Some(if peers.is_empty() { from.min(listed) } else { from }..began + STANDING);
        self.share.send_if_modified(|share| {
            share.standing = standing;
            let changed = share.peers != peers;
            if changed {
                tracing::info!(replicas = peers.len() + 1, "the jobs are shared anew");
                share.peers = peers;
            }
            changed
        });
    }
}

pub struct Membership {
    leases: Api<Lease>,
    group: String,
    roster: Roster,
}

impl Membership {
    pub async fn join(leases: Api<Lease>, group: &str) -> Result<Self, ApiError> {
        let me = format!("{group}-{:08x}", fastrand::u32(..));
        let mut membership = Self { leases, group: group.to_owned(), roster: Roster::new(me, Instant::now()) };
        membership.renew().await?;
        tracing::info!(lease = membership.roster.me, "joined");
        Ok(membership)
    }

    /// It signals a change only when the peers change.
    pub fn share(&self) -> watch::Receiver<Share> {
        self.roster.share.subscribe()
    }

    pub async fn stay(&mut self) {
        loop {
            tokio::time::sleep(RENEWAL).await;
            if let Err(error) = self.renew().await {
                tracing::warn!(%error, "cannot renew this replica's Lease; no job is rescaled until it can");
            }
        }
    }

    /// Hands the jobs over at once. They must have been stopped.
    pub async fn leave(self) {
        if let Err(error) = call(self.leases.delete(&self.roster.me, &DeleteParams::default())).await {
            tracing::warn!(%error, "cannot give up this replica's Lease; it will expire");
        }
    }

    async fn renew(&mut self) -> Result<(), ApiError> {
        let began = Instant::now();
        let lease = json!({
            "apiVersion": "coordination.k8s.io/v1",
            "kind": "Lease",
            "metadata": {"name": self.roster.me, "labels": {GROUP_LABEL: self.group}},
            "spec": {
                "holderIdentity": std::env::var("HOSTNAME").unwrap_or_else(|_| self.roster.me.clone()),
                "leaseDurationSeconds": EXPIRY.as_secs(),
                "renewTime": format!("{:.6}", Timestamp::now()),
            },
        });
        call(self.leases.patch(&self.roster.me, &as_weir().force(), &Patch::Apply(lease))).await?;
        let announced = Instant::now();
        let group = ListParams::default().labels(&format!("{GROUP_LABEL}={}", self.group));
        let leases = call(self.leases.list(&group)).await?;

        let versions = leases.iter().map(|lease| (lease.name_any(), lease.resource_version().unwrap_or_default()));
        let round = Round { began, announced, listed: Instant::now() };
        for (name, version) in self.roster.overdue(versions, round) {
            if self.evict(&name, &version).await {
                self.roster.seen.remove(&name);
            }
        }
        self.roster.settle(round);
        Ok(())
    }

    /// Whether the Lease is gone. It stays if it was renewed at the last moment.
    async fn evict(&self, name: &str, version: &str) -> bool {
        let unchanged = Preconditions { resource_version: Some(version.to_owned()), uid: None };
        let parameters = DeleteParams::default().preconditions(unchanged);
        matches!(call(self.leases.delete(name, &parameters)).await, Ok(_) | Err(ApiError::NotFound(_)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn share(me: usize, replicas: usize) -> Share {
        let name = |replica| format!("weir-{replica}");
        Share { me: name(me), peers: (0..replicas).filter(|&peer| peer != me).map(name).collect(), standing: None }
    }

    fn key(job: usize) -> Key {
        Key { namespace: "shop".into(), name: format!("job-{job}") }
    }

    fn owner(job: usize, replicas: usize) -> usize {
        let owners: Vec<_> = (0..replicas).filter(|&me| share(me, replicas).includes(&key(job))).collect();
        assert_eq!(owners.len(), 1);
        owners[0]
    }

    #[test]
    fn a_joining_replica_takes_its_part_and_nothing_else_moves() {
        for replicas in 2..=5 {
            let moved: Vec<_> = (0..1000).filter(|&job| owner(job, replicas - 1) != owner(job, replicas)).collect();
            assert!(moved.iter().all(|&job| owner(job, replicas) == replicas - 1));
            assert!(moved.len().abs_diff(1000 / replicas) < 50, "{} of 1000 with {replicas}", moved.len());
        }
    }

    /// Three replicas renew their Leases for this many seconds. Returns, for each second, how many may act on each job.
    fn owners_over_time(seconds: u32, mut reaches: impl FnMut(usize, u32) -> bool) -> Vec<Vec<usize>> {
        let start = Instant::now();
        let mut rosters: Vec<_> = (0..3).map(|replica| Roster::new(format!("weir-{replica}"), start)).collect();
        let mut leases = HashMap::new();
        let one_second = |second: u32| {
            let now = start + Duration::from_secs(second.into());
            let replica = second as usize % rosters.len();
            if reaches(replica, second) {
                let (roster, round) = (&mut rosters[replica], Round { began: now, announced: now, listed: now });
                leases.insert(roster.me.clone(), second.to_string());
                for (name, _) in roster.overdue(leases.clone().into_iter(), round) {
                    leases.remove(&name);
                    roster.seen.remove(&name);
                }
                roster.settle(round);
            }
            let owners = |job| rosters.iter().filter(|one| one.share.borrow().may_act_at(&key(job), now)).count();
            (0..20).map(owners).collect()
        };
        (0..seconds).map(one_second).collect()
    }

    #[test]
    fn however_replicas_are_cut_off_no_job_ever_has_two_owners_and_each_gets_one_again() {
        for seed in 0..100 {
            let (mut random, mut cut_until) = (fastrand::Rng::with_seed(seed), [0; 3]);
            let owners = owners_over_time(500, |replica, second| {
                if second < 400 && random.u8(..12) == 0 {
                    cut_until[replica] = second + random.u32(1..60);
                }
                second >= cut_until[replica]
            });
            assert!(owners.iter().flatten().all(|&owners| owners <= 1), "seed {seed}");
            assert_eq!(owners[499], [1; 20], "seed {seed}");
        }
    }

    #[test]
    fn a_lost_replica_stops_within_its_standing_and_its_jobs_are_taken_over_soon_after_its_lease_expires() {
        let owners = owners_over_time(100, |replica, second| replica != 0 || second <= 60);
        let unowned: Vec<_> = (20..100).filter(|&second| owners[second].contains(&0)).collect();
        // The others saw its last renewal at 61 and 62 s.
        assert!(unowned[0] == 70 && unowned.iter().all(|&second| second < 77), "{unowned:?}");
    }

    #[test]
    fn after_an_outage_of_the_api_server_no_replica_counts_another_out() {
        let owners = owners_over_time(200, |_, second| !(60..150).contains(&second));
        assert!(owners[70..160].iter().flatten().all(|&owners| owners == 0));
        assert!(owners[163..].iter().flatten().all(|&owners| owners == 1));
    }

    #[test]
    fn a_replica_acts_only_within_its_standing() {
        let now = Instant::now();
        let acts = |standing| Share { standing: Some(standing), ..share(0, 1) }.may_act_on(&key(0));
        assert!(acts(now..now + STANDING));
        assert!(!acts(now..now));
        assert!(!acts(now + STANDING..now + EXPIRY));
    }
}
