//! Reads Java stack traces. What an exception says can quote a record, so it is kept apart from its class and place.

use std::sync::LazyLock;

use regex::Regex;

use crate::words;

const LONGEST_MESSAGE: usize = 300;
/// Credentials are masked before the message is cut, so that the cut leaves no part of one.
const LONGEST_READ: usize = 4000;

#[expect(clippy::expect_used, reason = "the patterns are fixed, and tested")]
fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

/// The line that begins an exception. A message can hold any lines, so only what looks like an exception's class counts.
static THROWN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?m)(?:\A|^Caused by: )(?:org\.apache\.flink\.util\.SerializedThrowable: )?",
        r"((?:[a-z_][A-Za-z0-9_]*\.)+[A-Z][A-Za-z0-9_$]*)(?:: (.*))?\r?$",
    ))
});
static FRAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^\tat (?:\S*/)?([A-Za-z0-9_$.<>]+)\("));

/// Each known form of credential, and what of it may stay. Tokens are ASCII, and `\w`, which is all of Unicode's letters,
/// would make these patterns take megabytes.
static CREDENTIALS: LazyLock<[(Regex, &str); 4]> = LazyLock::new(|| {
    let named = concat!(
        r"(?i)((?:pass(?:word|wd|phrase)|pwd|secret|token|credential|authorization|bearer|signature|jaas|cookie",
        r#"|(?:api|access|account|private|shared|license)[-_. ]?key)[[:word:].-]*[\\"']*(?:\s+is)?[\s:=]+)"#,
        r#"(?:(?:basic|bearer|digest)\s+)?(?:\\?"[^"]*"?|'[^']*'?|\S+)"#,
    );
    let self_evident = concat!(
        r"-----BEGIN .*|\beyJ[[:word:]-]+\.[[:word:].-]+|\b(?:AKIA|ASIA)[A-Z0-9]{16}\b|\bAIza[[:word:]-]{30,}",
        r"|\b(?:gh[pousr]_|github_pat_|glpat-|xox[a-z]-|[sr]k_(?:live|test)_|sk-)[[:word:]-]{10,}",
    );
    [
        // A URL's login, path and query can each be one.
        (pattern(r"(://)(?:\S*@)?([^\s/?;#]*)\S*"), "$1$2"),
        (pattern(r"\S+[:/]\S+@"), "[masked]@"),
        (pattern(named), "$1[masked]"),
        (pattern(self_evident), "[masked]"),
    ]
});

/// The root cause of a stack trace.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Thrown {
    /// `None` for text that is no stack trace.
    pub class: Option<String>,
    /// The method that threw it, without its package.
    pub method: Option<String>,
    /// Its first line, with known forms of credentials masked.
    pub message: Option<String>,
}

impl Thrown {
    pub fn of(trace: &str) -> Self {
        let Some(root) = THROWN.captures_iter(trace).last() else {
            return Self { class: None, method: None, message: masked(trace.lines().next().unwrap_or_default()) };
        };
        let frame = root.get(0).and_then(|line| FRAME.captures_at(trace, line.end()));
        Self {
            class: Some(words::printable(&root[1], 150)),
            method: frame.map(|frame| words::label(words::method(&frame[1]))),
            message: root.get(2).and_then(|message| masked(message.as_str())),
        }
    }
}

impl std::fmt::Display for Thrown {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let parts: Vec<&str> = [&self.class, &self.message].into_iter().filter_map(Option::as_deref).collect();
        formatter.write_str(&parts.join(": "))
    }
}

pub fn masked(message: &str) -> Option<String> {
    let mut message: String = message.trim().chars().take(LONGEST_READ).collect();
    for (credential, rest) in CREDENTIALS.iter() {
        message = credential.replace_all(&message, *rest).into_owned();
    }
    (!message.is_empty()).then(|| words::printable(&message, LONGEST_MESSAGE))
}
