//! Stack traces and operators' names hold whatever a job's code and its records put there.

use fastrand::Rng;

use super::chains::chain;
use super::thrown::Thrown;
use crate::engine::{LONGEST_NAME, operators, vertex_label};

const TRACE: &str = "a.Wrapper: task failed\n\tat a.B.run(B.java:1)\nCaused by: java.io.IOException: no such größe\n\
    \tat app//c.Pool.take(Pool.java:7)";
const NAME: &str = "Source: größe[1] -> (Calc[2] -> Sink: Writer, (Map -> Filter, Sink: Committer))";
const DESCRIPTION: &str =
    "[1]:TableSourceScan(table=[[größe, watermark=[ts]]])<br/>:- [2]:Calc(where=[a &gt; 1])<br/>:  +- Map<br/>";
const SLIPS: [&str; 20] = [
    "",
    "\n",
    "\r\n",
    "\t",
    "\0",
    "\u{1b}[2J",
    "\u{202e}",
    "é",
    "😀",
    "(",
    ")",
    "[",
    "]:",
    ", ",
    " -> ",
    "<br/>",
    "+- ",
    ": ",
    "Caused by: ",
    "://",
];

fn garbled(text: &str, random: &mut Rng) -> String {
    let mut text = text.to_owned();
    for _ in 0..random.u8(1..6) {
        let start = random.usize(..=text.len());
        let range = text.floor_char_boundary(start)..text.floor_char_boundary(start + random.usize(..8));
        let times = if random.u8(..30) == 0 { 2000 } else { 1 };
        text.replace_range(range, &SLIPS[random.usize(..SLIPS.len())].repeat(times));
    }
    text
}

#[track_caller]
fn assert_printable(text: &str, longest: usize) {
    assert!(!text.contains(|letter: char| letter.is_control() || letter == '\u{202e}'), "{text:?}");
    // A letter that is not printable is shown as an escape of up to this many, after the text has been cut.
    assert!(text.chars().count() <= longest * r"\u{202e}".len(), "{text:?}");
}

#[test]
fn garbled_stack_traces_give_short_printable_text() {
    let mut with_class = 0;
    for seed in 0..1500 {
        let Thrown { class, method, message } = Thrown::of(&garbled(TRACE, &mut Rng::with_seed(seed)));
        with_class += u32::from(class.is_some());
        [class, method, message].iter().flatten().for_each(|text| assert_printable(text, 310));
    }
    assert!(with_class > 500, "{with_class}");
}

#[test]
fn garbled_names_of_operators_give_short_printable_text() {
    for seed in 0..1500 {
        let random = &mut Rng::with_seed(seed);
        let name = garbled(NAME, random);
        assert_printable(&vertex_label(&name), LONGEST_NAME);
        assert!(operators(&name).all(|operator| name.contains(operator)), "{name:?}");
        let chain = chain(&garbled(DESCRIPTION, random));
        assert!(chain.operators.len() <= 64);
        chain.operators.iter().for_each(|operator| assert_printable(&operator.text, 310));
    }
}
