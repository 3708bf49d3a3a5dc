//! Deals a fixed cluster's slots among its jobs. Every job works out the same deal from the account, and does its part.

use itertools::Itertools;

use crate::engine::{
    FAR_MORE, LATELY, Moment, SAMPLE_EVERY, Seconds, SlotAccount, SlotClaim, SlotEntry, WORTHWHILE_SAVING, whole,
};

/// A claim outlasts the takeover by another replica.
pub const CLAIM_LASTS: Seconds = 180.0;

/// One job's part of the deal, in slots.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SlotShare {
    /// What it is to hold, once the others have done their part.
    pub dealt: u32,
    /// What it could hold now, with no slot that is promised to another job.
    pub at_hand: u32,
    /// A job that would come before it may not have seen its own load rise yet, or not know how far it has.
    pub is_early: bool,
}

struct Hand<'a> {
    claim: &'a SlotClaim,
    is_own: bool,
    dealt: u32,
    /// What it holds, and the free slots that are kept for its deploy.
    entitled: u32,
}

impl Hand<'_> {
    fn occupies(&self) -> u32 {
        if self.entitled > self.claim.holds { self.dealt.max(self.entitled) } else { self.dealt }
    }

    /// What it has above this many, unless its guarantee is more.
    fn above(&self, slots: u32) -> u32 {
        if self.claim.may_shrink { self.dealt.saturating_sub(slots.max(self.claim.guarantee)) } else { 0 }
    }
}

impl SlotAccount {
    /// It changes the account only for a claim that says something new, or is about to lapse.
    pub fn enter(&mut self, entry: &SlotEntry) {
        let SlotEntry { name, claim, at, .. } = entry;
        self.claims.retain(|_, known| known.until > *at);
        // Of two resources that name one job, the one that can rescale it speaks for it.
        let is_twin = |other: &String, known: &SlotClaim| other != name && known.job_id == claim.job_id;
        if !claim.may_grow && self.claims.iter().any(|(other, known)| is_twin(other, known)) {
            self.claims.remove(name);
            return;
        }
        self.claims.retain(|other, known| !is_twin(other, known));
        let is_known = self.claims.get(name).is_some_and(|known| {
            let is_as_late = claim.lag.max(known.lag) <= FAR_MORE * claim.lag.min(known.lag).max(SAMPLE_EVERY);
            let is_the_same = *known == SlotClaim { lag: known.lag, until: known.until, ..claim.clone() };
            is_the_same && is_as_late && known.until - *at > CLAIM_LASTS / 2.0
        });
        if !is_known {
            self.claims.insert(name.clone(), claim.clone());
        }
    }

    /// Promises the job the slots for a rescale to this many, unless they are another's.
    pub fn book(&mut self, entry: &SlotEntry, slots: u32) -> bool {
        let claim = &entry.claim;
        if slots > claim.holds && slots > self.share_of(entry).at_hand {
            return false;
        }
        let unmanaged = self.unmanaged(entry, &self.hands(entry));
        self.unmanaged = Some((unmanaged, (entry.at + entry.cluster.release.takes).round()));
        let reserves = slots.max(claim.holds);
        let claim = SlotClaim { heads_for: slots, reserves, is_due: false, may_shrink: false, ..claim.clone() };
        self.enter(&SlotEntry { claim, ..entry.clone() });
        true
    }

    /// In the order in which they are served.
    fn hands<'a>(&'a self, entry: &'a SlotEntry) -> Vec<Hand<'a>> {
        let others = self.others(&entry.name, &entry.claim.job_id, entry.at);
        let all = others.chain([(&entry.name, &entry.claim)]).sorted_by(|(left_name, left), (right_name, right)| {
            right.priority.cmp(&left.priority).then(right.lag.total_cmp(&left.lag)).then(left_name.cmp(right_name))
        });
        let hand = |(name, claim): (&String, &'a SlotClaim)| {
            let kept = entry.kept.iter().find(|kept| kept.job_name == claim.job_name).map_or(0, |kept| kept.slots);
            Hand { claim, is_own: *name == entry.name, dealt: claim.heads_for, entitled: claim.holds + kept }
        };
        all.map(hand).collect()
    }

    /// The claims in force, but for those of this resource and of its job.
    pub fn others<'a>(
        &'a self,
        own: &'a str,
        job_id: &'a str,
        now: Moment,
    ) -> impl Iterator<Item = (&'a String, &'a SlotClaim)> {
        self.claims.iter().filter(move |(name, claim)| *name != own && claim.job_id != job_id && claim.until > now)
    }

    /// The slots of the jobs that have no claim.
    fn unmanaged(&self, entry: &SlotEntry, hands: &[Hand]) -> u32 {
        let unexplained = unexplained(entry, hands);
        self.unmanaged.filter(|&(_, until)| entry.at < until).map_or(unexplained, |(before, _)| before.min(unexplained))
    }

    pub fn share_of(&self, entry: &SlotEntry) -> SlotShare {
        let (mut hands, own) = (self.hands(entry), &entry.claim);
        let is_claimed = |name: &String| hands.iter().any(|hand| hand.claim.job_name == *name);
        let kept: u32 = entry.kept.iter().filter(|kept| !is_claimed(&kept.job_name)).map(|kept| kept.slots).sum();
        let pool = entry.cluster.slots.saturating_sub(self.unmanaged(entry, &hands) + kept);
        for goal in [|claim: &SlotClaim| claim.guarantee.min(claim.wants), |claim: &SlotClaim| claim.wants] {
            for taker in 0..hands.len() {
                let goal = goal(hands[taker].claim);
                serve(&mut hands, taker, goal, pool, entry.crosses_namespaces);
            }
        }

        let position = hands.iter().position(|hand| hand.is_own).unwrap_or_default();
        let others = || hands.iter().enumerate().filter(|(_, hand)| !hand.is_own);
        let owed = |(at, hand): (usize, &Hand)| {
            let dealt = if at < position { hand.dealt } else { hand.dealt.min(hand.claim.guarantee) };
            dealt.max(hand.claim.reserves).max(hand.entitled)
        };
        let promised: u32 = others().map(|other| owed(other).saturating_sub(other.1.claim.holds)).sum();
        // A job takes the slots that it has booked at once, and its claim says so only a sample later.
        let booked: u32 = others().map(|(_, hand)| hand.claim.heads_for.saturating_sub(hand.claim.holds)).sum();
        let taken = booked.min(unexplained(entry, &hands) - self.unmanaged(entry, &hands));
        let free = (entry.cluster.free_slots + taken).saturating_sub(promised + kept);
        // Flink's count of free slots may be older than the account.
        let at_hand = (own.holds + free).min(pool.saturating_sub(others().map(owed).sum())).max(own.holds);

        let rivals = others().filter(|(_, hand)| hand.claim.may_grow && hand.claim.priority >= own.priority);
        let parts = rivals.fold(1, |parts, _| parts + 1);
        let is_new = own.wants_since.is_none_or(|since| entry.at - since < FAR_MORE * SAMPLE_EVERY);
        let is_still_measuring = |hand: &Hand| {
            hand.claim.may_grow
                && hand.claim.wants_since.is_some_and(|since| entry.at - since < LATELY)
                && hand.claim.reserves == hand.claim.holds
        };
        let is_early = (parts > 1 && is_new && own.wants.saturating_sub(own.holds) > free / parts)
            || (hands[position].dealt < own.wants && hands[..position].iter().any(is_still_measuring));
        SlotShare { dealt: hands[position].dealt, at_hand, is_early }
    }
}

/// The slots in use that no claim says it holds.
fn unexplained(entry: &SlotEntry, hands: &[Hand]) -> u32 {
    let in_use = entry.cluster.slots.saturating_sub(entry.cluster.free_slots);
    in_use.saturating_sub(hands.iter().map(|hand| hand.claim.holds).sum())
}

/// From the free slots first, then from spare ones, and last from those that a job of lower priority needs.
fn serve(hands: &mut [Hand], taker: usize, goal: u32, pool: u32, crosses_namespaces: bool) {
    let claim = hands[taker].claim;
    // A job that only recommends sees the free slots, and keeps none from the others.
    if goal <= hands[taker].dealt || !(claim.may_grow || hands[taker].is_own) {
        return;
    }
    let lack = |hands: &[Hand]| {
        let free = pool.saturating_sub(hands.iter().map(Hand::occupies).sum());
        goal.saturating_sub(hands[taker].occupies() + free)
    };
    let givers = || (0..hands.len()).rev().filter(|&giver| giver != taker && claim.may_grow && claim.is_due);
    let givers: Vec<usize> = givers().collect();
    for &giver in &givers {
        let (lack, hand) = (lack(hands), &mut hands[giver]);
        let spare = if hand.claim.wants > hand.claim.heads_for { 0 } else { hand.above(hand.claim.needs) };
        // It costs the giver a restart, which a job of higher priority takes only for a large part of its slots.
        let worthwhile = if hand.claim.priority > claim.priority { 2.0 * WORTHWHILE_SAVING } else { WORTHWHILE_SAVING };
        if lack > 0 && (spare >= lack || spare >= whole(worthwhile * f64::from(hand.dealt))) {
            hand.dealt -= spare;
        }
    }
    for &giver in &givers {
        let (lack, hand) = (lack(hands), &mut hands[giver]);
        if hand.claim.priority < claim.priority && (crosses_namespaces || hand.claim.namespace == claim.namespace) {
            hand.dealt -= hand.above(0).min(lack);
        }
    }
    hands[taker].dealt = (goal - lack(hands)).max(hands[taker].dealt);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::{Cluster, Release};

    /// Each job holds 1 of 10 slots and wants 8. It comes with its priority, its lag and its guarantee.
    fn entries(jobs: [(i32, Seconds, u32); 2]) -> (SlotAccount, [SlotEntry; 2]) {
        let entry = |at: usize| {
            let ((priority, lag, guarantee), name) = (jobs[at], at.to_string());
            let held = SlotClaim {
                holds: 1,
                heads_for: 1,
                reserves: 1,
                needs: 1,
                until: Moment(1000.0),
                ..SlotClaim::default()
            };
            let claim = SlotClaim {
                job_id: name.clone(),
                priority,
                lag,
                guarantee,
                wants: 8,
                is_due: true,
                may_grow: true,
                ..held
            };
            let cluster = Cluster { slots: 10, free_slots: 8, ..Cluster::default() };
            SlotEntry { name, claim, cluster, kept: Vec::new(), crosses_namespaces: false, at: Moment(0.0) }
        };
        let (mut account, entries) = (SlotAccount::default(), [entry(0), entry(1)]);
        for entry in &entries {
            account.enter(entry);
        }
        (account, entries)
    }

    #[test]
    fn guarantees_are_served_first_then_priority_and_then_lag() {
        let cases = [
            ([(0, 30.0, 1), (0, 90.0, 1)], [2, 8]),
            ([(1, 30.0, 1), (0, 90.0, 1)], [8, 2]),
            ([(1, 30.0, 1), (0, 0.0, 4)], [6, 4]),
        ];
        for (jobs, dealt) in cases {
            let (account, entries) = entries(jobs);
            assert_eq!(entries.map(|entry| account.share_of(&entry).dealt), dealt, "{jobs:?}");
        }
    }

    #[test]
    fn slots_that_another_job_has_booked_count_once_before_and_after_flink_gives_them() {
        let (mut account, [mut first, second]) = entries([(5, 30.0, 1), (0, 30.0, 1)]);
        let cluster = Cluster { release: Release { takes: 160.0, ..Release::default() }, ..second.cluster };
        assert!(account.book(&SlotEntry { cluster, ..second }, 2));
        for free_slots in [8, 7] {
            first.cluster.free_slots = free_slots;
            assert_eq!(account.share_of(&first).at_hand, 8, "with {free_slots} free");
        }
    }

    #[test]
    fn slots_that_one_job_has_booked_are_refused_to_the_next_though_flink_still_calls_them_free() {
        let (mut account, [first, mut second]) = entries([(0, 90.0, 1), (0, 30.0, 1)]);
        assert!(account.book(&first, 8));
        second.claim.priority = 9;
        assert!(!account.book(&second, 3));
        assert!(account.book(&second, 2));
    }
}
