//! When a freeze or a floor is open: on the schedule of a Kubernetes `CronJob`, or once.

use chrono::NaiveDateTime;
use croner::parser::{CronParser, Seconds, Year};
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ToSpan};

/// Times are those that the zone's clocks show.
pub(super) enum Starts {
    Recurring(Box<croner::Cron>),
    Once(DateTime),
}

impl Starts {
    pub fn on_schedule(text: &str) -> Result<Self, String> {
        let parser = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed).sloppy_ranges(true);
        let cron = parser.build().parse(&text.replace("@midnight", "@daily")).map_err(|_| {
            format!(
                "{text:?} is not a schedule; give minute (0-59), hour (0-23), day of month (1-31), month (1-12) and \
                 day of week (0-7), as in \"0 9 * * 1-5\""
            )
        })?;
        match cron.find_next_occurrence(&NaiveDateTime::default(), true) {
            Ok(_) => Ok(Self::Recurring(Box::new(cron))),
            Err(_) => Err(format!("{text:?} names a day that never comes")),
        }
    }

    pub fn once(text: &str) -> Result<Self, String> {
        let time = DateTime::strptime("%Y-%m-%dT%H:%M", text);
        time.map(Self::Once).map_err(|_| format!("{text:?} is not a date and a time; write it as 2027-11-26T08:00"))
    }
}

pub(super) struct Calendar {
    pub starts: Starts,
    pub duration: Span,
    pub zone: TimeZone,
}

impl Calendar {
    /// When the window that is open at `now` closes.
    pub fn open_until(&self, now: Timestamp) -> Option<Timestamp> {
        let start = self.starts_around(now).into_iter().filter(|&start| start <= now).max()?;
        self.end(start).ok().filter(|&end| end > now)
    }

    /// When the next window opens, and when it closes.
    pub fn next_after(&self, now: Timestamp) -> Option<(Timestamp, Timestamp)> {
        let start = self.starts_around(now).into_iter().filter(|&start| start > now).min()?;
        Some((start, self.end(start).ok()?))
    }

    /// The last start and the next are among these. A change of the clocks can reorder those within an hour of now.
    fn starts_around(&self, now: Timestamp) -> Vec<Timestamp> {
        let shown = match &self.starts {
            Starts::Once(time) => vec![*time],
            Starts::Recurring(cron) => {
                let [from, to] = [-1, 1].map(|hours| naive(self.zone.to_datetime(now).saturating_add(hours.hours())));
                let near = cron.iter_after(from).take_while(|time| *time <= to);
                let beyond = [cron.find_previous_occurrence(&from, true), cron.find_next_occurrence(&to, false)];
                near.chain(beyond.into_iter().flatten()).filter_map(civil).collect()
            }
        };
        shown.into_iter().filter_map(|time| self.zone.to_timestamp(time).ok()).collect()
    }

    /// Once the duration has passed, and the zone's clocks will not show the window again. Starts follow those clocks,
    /// so windows that meet on other days also meet when an hour comes twice.
    fn end(&self, start: Timestamp) -> Result<Timestamp, jiff::Error> {
        let (start, tick) = (start.to_zoned(self.zone.clone()), 1.nanosecond());
        let last_shown = start.datetime().checked_add(self.duration)?.checked_sub(tick)?;
        let by_the_clocks = self.zone.to_ambiguous_timestamp(last_shown).later()?.checked_add(tick)?;
        let passed = start.checked_add(self.duration)?.timestamp();
        Ok(passed.max(by_the_clocks))
    }
}

fn naive(time: DateTime) -> NaiveDateTime {
    let seconds = TimeZone::UTC.to_timestamp(time).unwrap_or_default().as_second();
    chrono::DateTime::from_timestamp(seconds, 0).unwrap_or_default().naive_utc()
}

fn civil(time: NaiveDateTime) -> Option<DateTime> {
    Some(TimeZone::UTC.to_datetime(Timestamp::from_second(time.and_utc().timestamp()).ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::Duration;

    fn closes(schedule: &str, zone: &str, duration: &str, now: &str) -> Option<String> {
        let (starts, zone) = (Starts::on_schedule(schedule).unwrap(), TimeZone::get(zone).unwrap());
        let calendar = Calendar { starts, duration: Duration::from(duration).on_calendar().unwrap(), zone };
        calendar.open_until(now.parse().unwrap()).map(|end| end.to_string())
    }

    /// The days of March 2026, which begins on a Sunday, up to the 14th.
    fn open_days(schedule: &str) -> Vec<u8> {
        (1..=14).filter(|day| closes(schedule, "UTC", "1h", &format!("2026-03-{day:02}T00:30:00Z")).is_some()).collect()
    }

    #[test]
    fn days_of_the_week_count_as_in_cron() {
        for sunday in ["0 0 * * 0", "0 0 * * 7", "0 0 * * SUN", "@weekly"] {
            assert_eq!(open_days(sunday), [1, 8], "{sunday}");
        }
        assert_eq!(open_days("0 0 * * 1-5"), [2, 3, 4, 5, 6, 9, 10, 11, 12, 13]);
        assert_eq!(open_days("0 0 * * 6-7"), [1, 7, 8, 14]);
        assert_eq!(open_days("0 0 * * sat-sun"), [1, 7, 8, 14]);
        assert_eq!(open_days("0 0 * * */3"), [1, 4, 7, 8, 11, 14]);
        assert_eq!(open_days("0 0 * mar mon,5"), [2, 6, 9, 13]);
    }

    #[test]
    fn either_day_field_opens_the_window_when_both_are_set() {
        assert_eq!(open_days("0 0 4 * 1"), [2, 4, 9]);
    }

    #[test]
    fn a_window_includes_its_start_and_not_its_end() {
        let at = |now| closes("0 22 * * *", "UTC", "4h", now);
        assert_eq!(at("2026-03-01T21:59:59.9Z"), None);
        assert_eq!(at("2026-03-01T22:00:00Z").as_deref(), Some("2026-03-02T02:00:00Z"));
        assert_eq!(at("2026-03-02T01:59:59.9Z").as_deref(), Some("2026-03-02T02:00:00Z"));
        assert_eq!(at("2026-03-02T02:00:00Z"), None);
    }

    #[test]
    fn a_window_follows_its_zone_through_daylight_saving() {
        let at = |now| closes("0 9 * * *", "Europe/Berlin", "1h", now);
        assert_eq!(at("2026-03-28T08:30:00Z").as_deref(), Some("2026-03-28T09:00:00Z"));
        assert_eq!(at("2026-03-29T08:30:00Z"), None);
        assert_eq!(at("2026-03-29T07:30:00Z").as_deref(), Some("2026-03-29T08:00:00Z"));
    }

    #[test]
    fn a_window_stays_open_through_the_hour_that_comes_twice() {
        for now in ["2026-10-25T00:30:00Z", "2026-10-25T01:30:00Z"] {
            assert_eq!(closes("0 0 * * *", "Europe/Berlin", "6h", now).as_deref(), Some("2026-10-25T05:00:00Z"));
        }
    }

    #[test]
    fn a_window_ends_by_the_calendar_and_is_never_cut_short_when_the_clocks_change() {
        let cases = [
            ("0 0-5 * * *", "1h", "2026-10-25T02:10+01:00", "2026-10-25T03:00+01:00"),
            ("0 0 25 10 *", "1d", "2026-10-25T23:30+01:00", "2026-10-26T00:00+01:00"),
            ("0 0 25 10 *", "24h", "2026-10-25T23:30+01:00", "2026-10-26T00:00+01:00"),
            ("0 1 * * *", "1h", "2026-10-25T01:30+02:00", "2026-10-25T02:00+02:00"),
            ("0 0 29 3 *", "1d", "2026-03-29T12:00+02:00", "2026-03-30T00:00+02:00"),
            ("0 0 * * *", "6h", "2026-03-29T04:00+02:00", "2026-03-29T07:00+02:00"),
            ("30 2 * * *", "1h", "2026-03-29T03:40+02:00", "2026-03-29T04:30+02:00"),
        ];
        for (schedule, duration, now, end) in cases {
            let end = end.parse::<Timestamp>().unwrap().to_string();
            assert_eq!(closes(schedule, "Europe/Berlin", duration, now), Some(end), "{schedule} for {duration}");
        }
    }

    #[test]
    fn windows_that_meet_on_other_days_have_no_hole_when_the_clocks_change() {
        // Santiago's change at midnight, and Lord Howe's by half an hour.
        let zones = ["Europe/Berlin", "America/Santiago", "Australia/Lord_Howe"];
        let windows = [
            ("*/20 * * * *", "20m"),
            ("30 * * * *", "1h"),
            ("0 */2 * * *", "2h"),
            ("0 */6 * * *", "6h"),
            ("0 0 * * *", "24h"),
            ("0 0 * * *", "1d"),
            ("30 2 * * *", "1d"),
        ];
        for (zone, (schedule, duration)) in zones.into_iter().flat_map(|zone| windows.map(|window| (zone, window))) {
            for change in TimeZone::get(zone).unwrap().following("2026-01-01T00:00Z".parse().unwrap()).take(2) {
                for now in (change.timestamp() - 26.hours()).series(10.minutes()).take(52 * 6) {
                    let end = closes(schedule, zone, duration, &now.to_string());
                    assert!(end.is_some(), "{schedule} for {duration} in {zone} is closed at {now}");
                }
            }
        }
    }

    #[test]
    fn refuses_what_cron_would() {
        let schedules = [
            "",
            "* * * *",
            "0 0 9 * * *",
            "60 * * * *",
            "0 24 * * *",
            "0 0 * * 8",
            "0 0 * * 5-2",
            "0 0 * * */0",
            "*/0 * * * *",
            "0 0 * * 1,",
            "@often",
        ];
        for schedule in schedules {
            assert!(Starts::on_schedule(schedule).is_err(), "{schedule}");
        }
    }
}
