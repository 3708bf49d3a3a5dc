//! The frame of every page, and the small things that all pages show alike.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::engine::{Seconds, words};
use crate::past::timestamp;

const POLICY: &str = "default-src 'none'; style-src 'self' 'unsafe-inline'; img-src data:; base-uri 'none'";

pub struct Head<'a> {
    pub title: &'a str,
    /// The rest of its content security policy.
    pub also_allowed: &'a str,
    /// Its scripts, and further style sheets.
    pub links: Markup,
}

pub fn page(head: &Head, body: &Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content={ (POLICY) "; " (head.also_allowed) };
                title { (head.title) " · Weir" }
                style { (PreEscaped(include_str!("style.css"))) }
                (head.links)
            }
            body { (body) footer { "Weir " (env!("CARGO_PKG_VERSION")) } }
        }
    };
    page.into_string()
}

pub fn said(reason: &str, message: &str) -> Markup {
    html! { b { (words::label(reason)) } ": " (words::printable(message, 8192)) }
}

/// A level of backpressure. OK has no colour: a bottleneck is OK itself, as it waits for nobody.
pub fn level(level: &str) -> Markup {
    html! { span class={ "badge " (level) } { (level) } }
}

pub fn moment(at: Seconds) -> Markup {
    let at = timestamp(at);
    html! { time datetime=(format!("{at:.0}")) { (at.strftime("%Y-%m-%d %H:%M:%S UTC").to_string()) } }
}

/// A length for a style, from a share.
pub fn length(share: f64) -> String {
    format!("{:.2}%", share.clamp(0.0, 1.0) * 100.0)
}

pub fn meter(share: f64) -> Markup {
    html! { div.meter role="img" aria-label=(words::percent(share)) { div style={ "width:" (length(share)) } {} } }
}
