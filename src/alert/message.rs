//! An episode in words, and in the form that each receiver takes.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::Kind;
use super::episodes::{Episode, Phase};
use crate::board::Owner;
use crate::engine::{Seconds, Subject, words};

/// Alertmanager ends an alert that it has not heard of for this long. A restart of Weir takes less.
const EXPIRES_AFTER: Seconds = 900.0;

impl Episode {
    /// What this receiver must hear next. It hears of a beginning before the end, however late.
    pub(super) fn news_for(&self, receiver: Kind) -> Option<Phase> {
        match (self.told.get(&receiver), self.ended) {
            (None, _) => Some(Phase::Firing),
            (Some(Phase::Firing), Some(_)) => Some(Phase::Resolved),
            _ => None,
        }
    }

    pub(super) fn description(&self, phase: Phase) -> String {
        let story = match self.ended.filter(|_| phase == Phase::Resolved) {
            Some(ended) => format!("It ended after {}.", words::duration(ended - self.since)),
            None => format!("{}.", self.message),
        };
        match &self.rescale {
            _ if self.subject.problem.is_a_deed() => story,
            Some(rescale) => format!("{story} Weir rescaled {rescale}."),
            None => format!("{story} Nothing was changed by Weir."),
        }
    }
}

pub struct Message<'a> {
    pub owner: &'a Owner,
    pub extra_labels: &'a [(String, String)],
    pub episode: &'a Episode,
    pub phase: Phase,
    pub now: Seconds,
}

impl Message<'_> {
    pub fn body(&self, receiver: Kind) -> Value {
        let (episode, ended) = (self.episode, self.episode.ended.filter(|_| self.phase == Phase::Resolved));
        let (summary, description) = (episode.subject.summary(), episode.description(self.phase));
        match receiver {
            Kind::Alertmanager => json!([{
                "labels": self.labels(),
                "annotations": {"summary": summary, "description": description},
                "startsAt": moment(episode.since),
                "endsAt": moment(ended.unwrap_or(self.now + EXPIRES_AFTER)),
            }]),
            Kind::Slack => {
                let phase = if ended.is_some() { "Resolved" } else { "Firing" };
                let labels = self.extra_labels.iter().map(|(name, value)| format!(" {name}={value}"));
                let place: String = std::iter::once(self.job()).chain(labels).collect();
                let text = format!("[{phase}] {place}: {summary}\n{description}");
                // These three make mentions and links even where other markup is off.
                json!({"text": text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"), "mrkdwn": false})
            }
            Kind::Webhook => json!({
                "id": format!("{}/{}/{}/{}", self.job(), episode.subject.problem, episode.subject.vertex_id, episode.since),
                "status": self.phase,
                "labels": self.labels(),
                "summary": summary,
                "description": description,
                "startsAt": moment(episode.since),
                "endsAt": ended.map(moment),
            }),
        }
    }

    fn job(&self) -> String {
        let Owner { namespace, autoscaler } = self.owner;
        if namespace.is_empty() { autoscaler.clone() } else { format!("{namespace}/{autoscaler}") }
    }

    /// Those of the chart's rules, so that one route serves both.
    fn labels(&self) -> BTreeMap<&str, String> {
        let Subject { problem, vertex, vertex_id, cause } = self.episode.subject.clone();
        let extra = self.extra_labels.iter().map(|(name, value)| (name.as_str(), value.clone()));
        let own = [
            ("alertname", format!("Weir{problem}")),
            ("namespace", self.owner.namespace.clone()),
            ("autoscaler", self.owner.autoscaler.clone()),
            ("vertex", vertex),
            ("vertex_id", vertex_id),
            ("cause", cause),
        ];
        let all = std::iter::once(("severity", "warning".into())).chain(extra).chain(own);
        all.filter(|(_, value)| !value.is_empty()).collect()
    }
}

fn moment(at: Seconds) -> Timestamp {
    let since_epoch = SignedDuration::try_from_secs_f64(at.floor());
    since_epoch.and_then(Timestamp::from_duration).unwrap_or_default()
}
